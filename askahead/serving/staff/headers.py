"""Finds the header among the first rows of a file, below any title."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from askahead.data.facts import fact_key


class Header(NamedTuple):
    line: int
    """The number of its last line in the file."""
    cells: list[str]
    separator: str = ","
    id_position: int = 0

    @property
    def keys(self) -> list[str]:
        return [fact_key(cell) for cell in self.cells]

    @property
    def width(self) -> int:
        return sum(map(bool, self.cells))

    @property
    def id_key(self) -> str:
        return fact_key(self.cells[self.id_position])


def find_header(
    rows: Iterable[Header], id_keys: Sequence[str], known: Sequence[str] = ()
) -> Header | None:
    """Choose among the rows that name an id column. `known` has the keys of an export's header."""
    best, ordered = None, sorted(rows, key=lambda each: (each.line, -each.width))
    splits = {(row.line, row.separator) for row in ordered if row.width > 1}

    def fits(row: Header, header: Header) -> bool:
        return header.width > 1 and (row.line, header.separator) in splits

    for row in ordered:
        keys = row.keys
        if id_key := next((key for key in id_keys if key in keys), None):
            if best and id_key == "id" and row.separator != best.separator and fits(row, best):
                continue  # one of its cells is something like "Boise, ID"
            row = row._replace(id_position=keys.index(id_key))
            if not best or _is_title(best, row):
                best = row
            if best.keys == known and best.width > 1:
                break
    return best


def _is_title(upper: Header, lower: Header) -> bool:
    """Tell a title that mentions "SKU" above the header from a header above a row that does."""
    if lower.line == upper.line or lower.keys == upper.keys:
        return False
    if lower.width > upper.width:
        return True
    if lower.width < 2 or any(cell and not any(map(str.isalpha, cell)) for cell in lower.cells):
        return False
    has_digit = any(map(str.isdigit, "".join(lower.cells)))
    if has_digit and lower.id_key == "id" != upper.id_key:
        return False  # the code of a state, a country or a language
    if lower.id_position <= upper.id_position or lower.separator != upper.separator:
        return True
    return lower.id_key == upper.id_key and lower.width < upper.width and not has_digit
