"""Finds phone numbers without knowing the writer's country.

Nearly any ten digits are a valid number somewhere. A number therefore needs a country code, or
the grouping that some country uses, or a word such as "phone" near it.
"""

import re
from collections.abc import Iterator

from askahead.common.masking.context import (
    MASKED,
    Span,
    fill,
    is_labelled_as_id,
    is_near,
    is_said_to_be_id,
    skip,
)

_GAP = r"[ ()./-]{0,3}+"
_START = r"(?<![0-9])(?<![0-9][.:-])"
_END = r"(?![0-9]|[.:-][0-9])"
_INTERNATIONAL = re.compile(
    rf"(?:\((?=\+|00))?(?:\+|%2[Bb]|{_START}00) ?\(?(?P<number>[1-9](?:{_GAP}[0-9]){{6,15}})"
)
_GROUP_END = re.compile(r"[0-9](?![0-9]|:[0-9])")

# Each way to group a national number, with the country code under which it must be valid. Some
# groupings need no check: the American one is unmistakable, and almost any number that starts
# with the trunk prefix 0 is in use in some country.
_GROUPINGS = [
    (
        None,
        r"(?:1[ .-]?)?(?:\([2-9]\d\d\)[ -]?\d{3}[ .-]?|[2-9]\d\d[ ./-]{1,3}\d{3}[ .-]{1,3})\d{4}",
    ),
    (None, r"0[1-9](?:[ .-]\d\d){4}"),
    (None, r"\(?0[1-9](?=\d{0,4}[ )/-]|\d{0,2}\.\d{2,4}\.)(?:(?:[ ()./-]{1,3}(?=\d\d))?\d){8,10}"),
    (91, r"[6-9]\d{4}[ -]\d{5}"),  # India
    (86, r"1[3-9]\d[ -]\d{4}[ -]\d{4}"),  # China
    (55, r"\(\d\d\) ?\d{4,5}[ -]?\d{4}|\d\d 9\d{4}-\d{4}"),  # Brazil
    (52, r"(?:33|55|56|81) \d{4} \d{4}"),  # Mexico
    (34, r"[6-9]\d\d \d\d \d\d \d\d"),  # Spain
    (7, r"8[ -]?\(?\d{3}\)?[ -]?\d{3}[ -]\d\d[ -]\d\d"),  # Russia
]
_NATIONAL = [(code, re.compile(rf"{_START}(?:{form}){_END}")) for code, form in _GROUPINGS]
_ANY_NUMBER = re.compile(
    rf"{_START}(?:\((?=\d{{2,5}}\)))?\d(?:[ ()/-]{{0,3}}+\d){{6,14}}(?:\.0)?{_END}(?!,\d\d?\b)"
)

_YEAR = r"(?:19|20)\d\d"
_DAY = r"(?:0?[1-9]|[12]\d|3[01])"
_OTHER_NUMBERS = re.compile(
    rf"""(?=\d)(?<!\d)(?<!\d[./-])(?:
      {_DAY}([./-]){_DAY}\1(?:{_YEAR}|\d\d) | {_YEAR}([./-]){_DAY}\2{_DAY}  # dates
    | (?<!\d\ )(?:{_DAY}\ {_DAY}\ {_YEAR} | {_YEAR}\ ?[/-]\ ?{_YEAR} | {_DAY}/{_YEAR})
    | (?<!\d\ )(?:[01]\d|2[0-3])[03]0\ ?-\ ?(?:[01]\d|2[0-4])[03]0          # opening hours
    | \d{{3}}-\d{{7}}-\d{{7}}                                               # Amazon orders
    | \d{{4}}(?:[ -]\d{{4}}){{3,7}}(?:\ \d{{1,3}})?                         # parcels, vouchers
    | (?<![\d)]\ )\d{{5}}-\d{{4}}                                           # ZIP+4 codes
    | 97[89](?:[ -]?\d){{10}}                                               # ISBNs
    )(?![./-]?\d)""",
    re.X,
)
_EPOCH_OR_DATE = re.compile(
    rf"1[4-9]\d{{8}}(?:\d{{3}})?|{_YEAR}(?:0[1-9]|1[0-2])[0-3]\d(?:\d{{6}})?"
)
_CURRENCY = (
    r"[$€£¥₹]|(?<![a-z])(?:usd|eur|euros?|gbp|inr|rs|idr|rp|vnd|yen|dollars|rupees)(?![a-z])"
)
_PRICE_BEFORE = re.compile(
    rf"(?:(?:{_CURRENCY})\.?|\b(?:costs?|price|paid|total|amount))[ :]{{0,2}}\Z", re.I
)
_PRICE_AFTER = re.compile(rf" ?(?:{_CURRENCY})(?! ?\d)", re.I)
_ID_PREFIX = re.compile(r"(?:[A-Z][-_]?|[a-z][_]|#)\Z")

_PHONE = (
    r"(?:tele|cell|mobile)?phone|mobile?|mob|cell|tel|t[eé]l[eé](?:phone|fono?|fone)|whats ?app"
    r"|msisdn|fax|handy|m[oó]vil|celular|landline|(?:ruf|telefon|handy)nummer"
)
_PHONE_WORDS = re.compile(
    rf"(?<![a-z])(?:(?:{_PHONE})(?:s|no|number)?|ph|call(?:s|ed|ing|back)?|dial|ring|sms|text me"
    r"|contact|reach(?:ed)?|wa\.me|(?:my|new|his|her|their) (?:number|no)|anrufen|appele[rz]"
    r"|portable)(?![a-z])|电话|手机|電話|携帯|전화|телефон|هاتف|جوال|फोन|मोबाइल",
    re.I,
)
_PHONE_WORD_BEFORE = re.compile(rf"(?:{_PHONE_WORDS.pattern})(?: ?no)?[ .:#_-]{{0,3}}\Z", re.I)
# The name must end with the word, since `phone_price` and `call_duration` hold other numbers.
_PHONE_NAME = re.compile(
    rf"(?:^| )(?:(?:{_PHONE})s?(?: ?(?:no|nr|num|numbers?|home|work|e ?164))?"
    r"|(?:contact|callback|caller|calling) ?(?:no|number))(?: ?\d)?$|电话|手机|電話"
    # A column's key has lost the capitals that parted `customerPhone`.
    r"|(?:phone|(?<!auto)mobile|msisdn|whatsapp)(?:no|nr|num|number)?\d?$"
)


def is_phone_name(name: str) -> bool:
    """Whether a column's name, as lower-case words, says that it holds phone numbers."""
    return bool(_PHONE_NAME.search(name))


def find_phones(text: str, name: str) -> Iterator[Span]:
    """Yields the span of each phone number. `name` is the name of the text's column."""
    spans = list(_international(text))
    text = skip(_OTHER_NUMBERS, fill(text, spans, MASKED))
    # Words are looked up in this copy, where they reach past the numbers that are found next.
    whole = text
    for code, pattern in _NATIONAL:
        found = list(_grouped(text, pattern, code))
        text = fill(text, found, MASKED)
        spans += found
    spans += _called_phones(text, whole, is_phone_name(name))
    yield from sorted(spans)


def _international(text: str) -> Iterator[Span]:
    position = 0
    while match := _INTERNATIONAL.search(text, position):
        end = _end_of_international(text, match)
        if end:
            yield match.start(), end
        position = end or match.end()


def _end_of_international(text: str, match: re.Match[str]) -> int:
    """Returns where the number ends, which may be before other numbers, or 0 if it is none."""
    start = match.start("number")
    has_plus = "00" not in text[match.start() : start]
    if not has_plus and (
        text[match.start() - 1 : match.start()] == "," or _is_id(text, match.start())
    ):
        return 0
    possible = 0
    for group in reversed(list(_GROUP_END.finditer(text, start, match.end() + 2))):
        written = text[start : group.end()]
        digits = _digits(written.replace("(0)", ""))
        if len(digits) < 8 or group.end() > match.end():
            continue
        # +12.345678901 is a decimal, but domain registries write numbers as +1.4155552671.
        is_decimal = re.fullmatch(r"\d+\.\d+", written)
        if is_decimal and not re.fullmatch(r"1\.\d{10}", written):
            return 0
        if not has_plus and written.isdigit() and len(written) < 11:  # an id padded with zeros
            return 0
        is_valid, is_possible = _check(digits)
        if is_valid:
            return group.end()
        if has_plus and is_possible and len(digits) >= 10 and not is_decimal:
            possible = possible or group.end()
    return possible


def _grouped(text: str, pattern: re.Pattern[str], code: int | None) -> Iterator[Span]:
    for match in pattern.finditer(text):
        if _is_id(text, match.start()) or _is_price(text, *match.span()):
            continue
        if code is None or _check(f"{code}{_digits(match[0])}")[0]:
            yield match.span()


def _called_phones(text: str, whole: str, is_phone_column: bool) -> Iterator[Span]:
    """Yields the numbers of any form that the column's name or a word near them calls a phone."""
    end = None
    for match in _ANY_NUMBER.finditer(text):
        start = match.start()
        continues_list = end is not None and start - end <= len(" and ")
        if not is_phone_column and (
            _EPOCH_OR_DATE.fullmatch(match[0])
            or not (continues_list or is_near(_PHONE_WORDS, whole, *match.span()))
            or is_said_to_be_id(text, start)
        ):
            continue
        if not _is_id(text, start) and not _is_price(text, *match.span()):
            end = match.end()
            yield start, end


def _is_id(text: str, start: int) -> bool:
    """Whether the number follows a label such as "order", or a prefix such as "#" or "ORD-"."""
    return is_labelled_as_id(text, start) or (
        _ends_at(_ID_PREFIX, text, start, 2) and not _ends_at(_PHONE_WORD_BEFORE, text, start, 24)
    )


def _is_price(text: str, start: int, end: int) -> bool:
    return _ends_at(_PRICE_BEFORE, text, start, 10) or bool(_PRICE_AFTER.match(text, end))


def _ends_at(pattern: re.Pattern[str], text: str, position: int, reach: int) -> bool:
    return bool(pattern.search(text, max(position - reach, 0), position))


def _digits(text: str) -> str:
    return "".join(filter(str.isdigit, text))


def _check(digits: str) -> tuple[bool, bool]:
    """Returns whether a number with its country code is valid, and whether its length is right."""
    import phonenumbers

    try:
        number = phonenumbers.parse(f"+{digits}")
    except phonenumbers.NumberParseException:
        return False, False
    is_possible = phonenumbers.is_possible_number(number)
    return is_possible and phonenumbers.is_valid_number(number), is_possible
