"""A shop's answer, filled in from what it knows of the product or order in question."""

import re
from collections.abc import Mapping

from askahead.data.schema import column_key
from askahead.database.knowledge import Facts

_BLANK = re.compile(r"\{\s*(?:(product|order)\.)?([\w -]+)\}", re.IGNORECASE)


def fill(answer: str, known: Mapping[str, Facts]) -> tuple[str, list[str]]:
    """The text, and the blanks that stayed empty. `{price}` may be the product's or the order's."""
    missing = []

    def value(blank: re.Match[str]) -> str:
        kinds, key = [blank[1].lower()] if blank[1] else ["product", "order"], column_key(blank[2])
        if found := next(filter(None, (known.get(kind, {}).get(key) for kind in kinds)), None):
            return found
        missing.append(blank[0][1:-1].strip())
        return ""

    return _BLANK.sub(value, answer), missing
