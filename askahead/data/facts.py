"""The facts in a shop's knowledge base: how their headings are matched, and how they are found."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Literal

from askahead.data.schema import column_key

ItemKind = Literal["product", "order"]
Kind = Literal["answer", ItemKind]
Facts = dict[str, str]

ID_KEYS: dict[str, tuple[str, ...]] = {
    "answer": ("intent",),
    "product": ("product_id", "id", "sku"),
    "order": ("order_id", "id"),
}
"""For each kind of row, the headings that its id is known by, the most specific first."""

_ACCENTS = re.compile("[\u0300-\u036f]")


def fact_key(heading: str) -> str:
    """What two spellings of one heading share, whatever their case, spacing or Unicode form."""
    return column_key(unicodedata.normalize("NFC", heading))


def searchable(texts: Iterable[str]) -> str:
    """Join texts into the form in which they are searched, without letter case or accents."""
    return _ACCENTS.sub("", unicodedata.normalize("NFKD", "\n".join(texts))).casefold()
