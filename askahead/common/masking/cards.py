"""Finds payment card numbers by their network's prefix, their length and their check digit."""

import re
from collections.abc import Iterator

from askahead.common.masking.context import Span, is_labelled_as_id, is_near

# One id in ten passes the Luhn check, so only these count with no other sign of a card.
_COMMON = re.compile(
    r"""4\d{15}                                                  # Visa
    | (?:5[1-5]\d\d|222[1-9]|22[3-9]\d|2[3-6]\d\d|27[01]\d|2720)\d{12}  # Mastercard
    | 3[47]\d{13}                                                # American Express
    | (?:30[0-5]|3[68]\d)\d{11}(?:\d\d)?                         # Diners Club
    | 35(?:2[89]|[3-8]\d)\d{12}                                  # JCB
    | (?:6[025]\d|64[4-9]|508|81[0-7])\d{13}                     # Discover, UnionPay, RuPay
    | (?:5018|5020|5038|5893|6304|6759|676[1-3])\d{12}           # Maestro
    | (?:220[0-4]|5019|504[01]|506[67]|509\d|636[23]|9792)\d{12} # Mir, Dankort, Elo, Troy
    | 62\d{17}                                                   # UnionPay debit
    """,
    re.X,
)
# Old Visa, V Pay and Maestro numbers have the lengths of barcodes and of many ids.
_RARE = re.compile(r"4\d{12}|4\d{18}|35\d{17}|(?:5[06-8]|6\d)\d{11,17}")
_SHORTEST, _LONGEST = 13, 19
_PRINTED_GROUPS = {(4, 4, 4, 4), (4, 6, 5), (4, 6, 4), (4, 4, 4, 3), (4, 4, 4, 4, 3)}

_RUN = re.compile(r"(?<![0-9])[0-9](?:[ ./,_-]{0,3}+[0-9]){12,}+")
_GROUP = re.compile(r"[0-9]+")
_DECIMAL = re.compile(r"[0-9]+[.,][0-9]+")
_BEFORE_FRACTION = re.compile(r"(?:[0-9]\.|(?<![0-9])0,|^-?\.)\Z")
_AFTER_EXPIRY_OR_CVV = re.compile(r"(?:cv[vc][ :]{0,2}|[0-9]/)[0-9]{2,4}\.\Z", re.I)
_CARD_WORDS = re.compile(
    r"card(?<!discard)s?(?![a-z])|(?<![a-z])(?:visa|amex|maestro|discover|diners|jcb|unionpay|rupay"
    r"|cc|cv[vc]|debit|credit|carte|carta|cart[aã]o|tarjeta)(?![a-z])|cardn|karte|карт|卡|カ-ド|카드"
    r"|بطاق",
    re.I,
)


def find_cards(text: str, name: str) -> Iterator[Span]:
    """Yields the span of each card number. `name` is the name of the text's column."""
    for run in _RUN.finditer(text):
        groups = [group.span() for group in _GROUP.finditer(text, *run.span())]
        # A number beside a card can pass the check together with a part of it. Overlapping
        # candidates are joined, so that no part of the real one is left.
        start = end = 0
        for first in range(len(groups)):
            found = _end_of_card(text, groups, first, name)
            if found and groups[first][0] >= end:
                if end:
                    yield start, end
                start = groups[first][0]
            end = max(end, found)
        if end:
            # A column of floats writes a card number with ".0" at its end.
            yield start, run.end() if text[end : run.end()] == ".0" else end
        else:
            yield from _mistyped_cards(text, groups, name)


def _end_of_card(text: str, groups: list[Span], first: int, name: str) -> int:
    """Returns where the card that starts with this group of digits ends, or 0 if none does."""
    start, end = groups[first]
    if text[start] in "017":  # no network's first digit
        return 0
    if end - start > 4 and _is_fraction(text, start):
        return 0
    if end - start > _LONGEST - 2 and _has_expiry_attached(text, start, end, name):
        return end
    # Lists of small numbers would often pass, so odd groups count only as a whole run.
    if end - start < 4 and first:
        return 0
    digits, sizes = "", []
    for left, right in groups[first : first + _LONGEST]:
        digits += text[left:right]
        sizes.append(right - left)
        if len(digits) > _LONGEST:
            break
        is_regular = min(sizes[:-1], default=4) >= 4
        if len(digits) >= _SHORTEST and (is_regular or len(sizes) == len(groups)):
            is_printed = tuple(sizes) in _PRINTED_GROUPS
            if _is_card(text, (start, right), digits, is_printed, name):
                return right
    return 0


def _is_fraction(text: str, start: int) -> bool:
    """Whether the digits at this position follow a decimal point."""
    before = text[max(start - 10, 0) : start]
    return bool(_BEFORE_FRACTION.search(before)) and not _AFTER_EXPIRY_OR_CVV.search(before)


def _is_card(text: str, span: Span, digits: str, is_printed: bool, name: str) -> bool:
    is_common = _COMMON.fullmatch(digits)
    if not (is_common or _RARE.fullmatch(digits)) or not _passes_luhn(digits):
        return False
    if is_printed:
        return True
    written = text[span[0] : span[1]]
    if _DECIMAL.fullmatch(written) or "," in written or "/" in written:
        return False
    if is_labelled_as_id(text, span[0]):
        return False
    return bool(is_common) or _is_called_card(text, span, name)


def _has_expiry_attached(text: str, start: int, end: int, name: str) -> bool:
    """Whether the digits are a card with its expiry date or CVV typed straight after it."""
    return (
        end - start <= 25
        and any(
            _COMMON.fullmatch(digits) and _passes_luhn(digits)
            for digits in (text[start : start + 15], text[start : start + 16])
        )
        and _is_called_card(text, (start, end), name)
        and not is_labelled_as_id(text, start)
    )


def _mistyped_cards(text: str, groups: list[Span], name: str) -> Iterator[Span]:
    """Yields what is grouped like a card and called one, though it fails the checks."""
    sizes = "".join(str(min(end - start, 9)) for start, end in groups)
    for match in re.finditer(r"4{4,}|465|[35]444|4[35]44|44[35]4|444[35]", sizes):
        span = groups[match.start()][0], groups[match.end() - 1][1]
        if _is_called_card(text, span, name) and not is_labelled_as_id(text, span[0]):
            yield span


def _is_called_card(text: str, span: Span, name: str) -> bool:
    return bool(_CARD_WORDS.search(name)) or is_near(_CARD_WORDS, text, *span)


def _passes_luhn(digits: str) -> bool:
    from stdnum import luhn

    return luhn.is_valid(digits)
