"""Fills the placeholders in a shop's answer with facts about a product or an order."""

import re
from collections.abc import Mapping

from askahead.data.schema import column_key
from askahead.database.knowledge import Facts

_PLACEHOLDER = re.compile(r"\{\s*(?:(product|order)\.)?([\w -]+)\}", re.IGNORECASE)


def fill(answer: str, known: Mapping[str, Facts]) -> tuple[str, list[str]]:
    """Return the filled-in answer, and the placeholders for which no fact was found.

    A placeholder with no prefix, such as `{price}`, is looked up in the product and then the order.
    """
    missing = []

    def value(match: re.Match[str]) -> str:
        kinds, key = [match[1].lower()] if match[1] else ["product", "order"], column_key(match[2])
        if found := next(filter(None, (known.get(kind, {}).get(key) for kind in kinds)), None):
            return found
        missing.append(match[0][1:-1].strip())
        return ""

    return _PLACEHOLDER.sub(value, answer), missing
