"""Reads the words around a number, which tell a card or a phone number from an id."""

import re
from collections.abc import Iterable

Span = tuple[int, int]

# These fill the stretches of text that later searches must skip, so that positions stay the same.
MASKED = "\0"
ORDINARY = "\1"

_REACH_BEFORE = 40
_REACH_AFTER = 25
_ID_WORD = (
    r"(?<![a-z])(?:orders?|ord|po|tracking|invoice|inv|reference|ref|ticket|booking|shipment|parcel"
    r"|awb|transaction|txn|serial|imei|sku|isbn|ean|gtin|bestellung|bestellnummer|rechnung"
    r"|rechnungsnummer|sendungsnummer|commande|facture|pedido|factura)|订单号?|单号"
)
_NUMBER_WORD = r"[ _-]?(?:number|num|no|nr|id|code)\.?(?: is| was)?"
_ID_LABEL = re.compile(rf"(?:{_ID_WORD})(?:{_NUMBER_WORD})?[ :#=_/\"'-]{{0,4}}\Z", re.I)
_ID_SUBJECT = re.compile(rf"(?:{_ID_WORD}) (?:is|was) \Z", re.I)


def fill(text: str, spans: Iterable[Span], filler: str) -> str:
    """Overwrites the spans, which must be in order and must not overlap."""
    parts, position = [], 0
    for start, end in spans:
        parts += [text[position:start], filler * (end - start)]
        position = end
    return "".join([*parts, text[position:]])


def skip(pattern: re.Pattern[str], text: str) -> str:
    """Overwrites each match of the pattern, so that no later search finds digits there."""
    return pattern.sub(lambda match: ORDINARY * len(match[0]), text)


def is_near(words: re.Pattern[str], text: str, start: int, end: int) -> bool:
    """Whether one of the words stands near the span, with nothing masked in between.

    A placeholder is shorter than what it replaces. If words reached across one, masking a text
    again would find more.
    """
    left = max(start - _REACH_BEFORE, 0)
    left = max(left, text.rfind(MASKED, left, start))
    right = text.find(MASKED, end, end + _REACH_AFTER)
    right = end + _REACH_AFTER if right < 0 else right
    return bool(words.search(text, left, start) or words.search(text, end, right))


def is_labelled_as_id(text: str, start: int) -> bool:
    """Whether a label such as "order" or "tracking number is" ends at this position."""
    return bool(_ID_LABEL.search(text, max(start - _REACH_BEFORE, 0), start))


def is_said_to_be_id(text: str, start: int) -> bool:
    """Whether words such as "order is" end at this position, which is weaker than a label."""
    return bool(_ID_SUBJECT.search(text, max(start - _REACH_BEFORE, 0), start))
