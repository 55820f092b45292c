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
    passed_over: int | None = None
    """The line of an earlier row that names an id column too, and seems to have rows below it."""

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

    def could_be_rows(header: Header, lines: Iterable[int]) -> bool:
        return header.width > 1 and any((line, header.separator) in splits for line in lines)

    for row in ordered:
        keys = row.keys
        if not (id_key := next((key for key in id_keys if key in keys), None)):
            continue
        row = row._replace(id_position=keys.index(id_key))
        if not best:
            best = row
        elif id_key == "id" and row.separator != best.separator and could_be_rows(best, [row.line]):
            continue  # one of its cells is something like "Boise, ID"
        elif _is_title(best, row, has_rows := could_be_rows(best, range(best.line + 1, row.line))):
            best = row._replace(passed_over=best.line if has_rows else best.passed_over)
        if best.keys == known and best.width > 1:
            break
    return best


def _is_title(upper: Header, lower: Header, has_rows_between: bool) -> bool:
    """Tell a title that mentions "SKU" above the header from a header above a row that does."""
    if lower.line == upper.line or lower.keys == upper.keys:
        return False
    if lower.width > upper.width or lower.width < 2:
        return lower.width > upper.width
    # "ID" is also the code of a state, a country and a language.
    repeats_id, may_be_code = lower.id_key == upper.id_key, lower.id_key == "id"
    if repeats_id and lower.id_position == upper.id_position and not has_rows_between:
        return True
    if any(cell and not any(map(str.isalpha, cell)) for cell in lower.cells):
        return False
    has_digit = any(map(str.isdigit, "".join(lower.cells)))
    if may_be_code and has_digit and not repeats_id:
        return False
    if lower.id_position <= upper.id_position or lower.separator != upper.separator:
        return True
    return repeats_id and not has_digit and (lower.width < upper.width or not may_be_code)
