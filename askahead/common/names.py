"""One spelling for an id or a label, wherever it comes from."""

import re

_WHOLE_NUMBER = re.compile(r"^(\d+)\.0$")  # pandas saves 3 as 3.0 once its column has a gap


def plain_id(given: str) -> str:
    """An id as the readers of files spell it."""
    return _WHOLE_NUMBER.sub(r"\1", given) if given.endswith(".0") else given
