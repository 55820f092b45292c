"""Imports a knowledge base from the CSV file that staff edit in a spreadsheet."""

import io
import itertools
from collections import Counter
from collections.abc import Sequence

from askahead.common.csv_escaping import unguarded
from askahead.data.schema import column_key
from askahead.errors import Refusal
from askahead.files import delimited
from askahead.files.delimited import Layout

MAX_ROWS = 200_000
MAX_COLUMNS = 200


def read_sheet(content: bytes, id_names: Sequence[str]) -> dict[str, dict[str, str]]:
    """Map each row's id to its other cells. The id column is the first of `id_names` present."""
    # The server limits the size of the whole upload, so a line needs no limit of its own.
    lines = list(delimited.decode_lines(io.BytesIO(content), "The file", limited=False))
    try:
        layout = _find_header(lines, id_names)
        rows = list(itertools.islice(delimited.split_rows(lines, layout), MAX_ROWS + 1))
    except delimited.UnreadableRow as error:
        raise Refusal(f"The file cannot be read as CSV: {error}. Export it again.") from error
    header, separator = layout.names, layout.separator
    if len(rows) > MAX_ROWS or len(header) > MAX_COLUMNS:
        raise Refusal(f"The file has over {MAX_ROWS:,} rows or {MAX_COLUMNS} columns. Split it.")
    id_name = next(name for name in id_names if name in header)
    found: dict[str, dict[str, str]] = {}
    for number, (_, row) in enumerate(rows, start=layout.header_lines + 1):
        cells = [unguarded(cell.strip()) for cell in row]
        if any(cell and not name for name, cell in itertools.zip_longest(header, cells)):
            raise Refusal(
                f"Row {number} has a cell under no heading. Quote cells that hold '{separator}'."
            )
        if named := {name: cell for name, cell in zip(header, cells, strict=False) if cell}:
            if not (id_ := named.pop(id_name, "")):
                raise Refusal(f"Row {number} has no {id_name}. Fill it in, or remove the row.")
            if found.setdefault(id_, named) != named:
                raise Refusal(
                    f"Row {number} differs from an earlier row for '{id_[:60]}'. Keep one."
                )
    return found


def _find_header(lines: list[str], id_names: Sequence[str]) -> Layout:
    """Choose the first line that names an id column, split by the separator that cuts it most.

    A line of one cell may be a title, so it is chosen only if there is no other.
    """
    candidates = (
        each._replace(names=[column_key(unguarded(name)) for name in each.names])
        for each in delimited.header_candidates(lines)
    )
    headers = [each for each in candidates if {*id_names} & {*each.names}]
    if not headers:
        raise Refusal(f"The file has no column '{id_names[0]}'. Add a line that names the columns.")
    layout = min(
        headers, key=lambda each: (len(each.names) < 2, each.header_lines, -len(each.names))
    )
    if twice := [name for name, count in Counter(layout.names).items() if name and count > 1]:
        raise Refusal(f"The file has two columns named '{twice[0][:60]}'. Rename one.")
    return layout
