"""Finds IBANs by their country's format and their check digits."""

import functools
import re
from collections.abc import Iterator

from askahead.common.masking.context import Span, is_near

_START = re.compile(r"(?:(?<![a-z0-9])|(?<=iban))([a-z]{2})(?=[ -]?[0-9] ?[0-9])", re.I | re.A)
_GAP = r"[ .-]{0,3}+"
_CHARACTERS = {"n": "[0-9]", "a": "[a-z]", "c": "[a-z0-9]"}
# Some formats allow letters nearly everywhere, and would fit a sentence such as "MD 20 is ...".
_ACCOUNT_NUMBER = re.compile(rf"[0-9](?:{_GAP}[0-9]){{6}}")
_IBAN_WORD = re.compile(r"(?<![a-z])iban", re.I)


def find_ibans(text: str, name: str) -> Iterator[Span]:
    """Yields the span of each IBAN. One with a typo counts if it is called an IBAN."""
    end = 0
    for country in _START.finditer(text):
        start = country.start()
        pattern = _format_of(country[1].upper())
        match = pattern.match(text, start) if pattern and start >= end else None
        if not match or not _ACCOUNT_NUMBER.search(match[0]):
            continue
        if (
            _is_valid(match[0])
            or _IBAN_WORD.search(name)
            or is_near(_IBAN_WORD, text, *match.span())
        ):
            end = match.end()
            yield start, end


@functools.cache
def _format_of(country: str) -> re.Pattern[str] | None:
    """Returns the pattern of a country's IBANs, whose fixed length says where each one ends."""
    from stdnum import numdb

    [(_, entry)] = numdb.get("iban").info(country)
    if "bban" not in entry:
        return None
    fields = re.findall(r"(\d+)!([nac])", "2!n" + entry["bban"])
    body = "".join(f"(?:{_GAP}{_CHARACTERS[kind]}){{{length}}}" for length, kind in fields)
    # The last part keeps the start of a hex digest from counting.
    return re.compile(rf"{country}{body}(?![0-9]|[0-9a-f]{{4}})", re.I | re.A)


def _is_valid(candidate: str) -> bool:
    from stdnum import iban

    # The national checks need lists of banks, which go out of date.
    return iban.is_valid(candidate, check_country=False)
