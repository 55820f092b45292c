"""A knowledge base as the CSV file that staff keep in a spreadsheet."""

import csv
import io
import itertools
from collections import Counter
from collections.abc import Iterable, Sequence

from askahead.common.csv_escaping import guarded, unguarded
from askahead.data.schema import column_key
from askahead.errors import Refusal

MAX_ROWS = 200_000
MAX_COLUMNS = 200

_SEPARATORS = ",;\t|"
_HEADER_WITHIN_LINES = 50


def read_sheet(content: bytes, id_names: Sequence[str]) -> dict[str, dict[str, str]]:
    """Each row's other cells, by the cell in the first of `id_names` that the header has."""
    try:
        lines = io.StringIO(content.decode("utf-8-sig"), newline=None).readlines()
        start, separator, header = _find_header(lines, id_names)
        reader = csv.reader(lines[start + 1 :], delimiter=separator, strict=True)
        rows = list(itertools.islice(reader, MAX_ROWS + 1))
    except UnicodeDecodeError as error:
        raise Refusal("The file is not UTF-8 text. Save it as CSV UTF-8.") from error
    except csv.Error as error:
        raise Refusal(f"The file cannot be read as CSV: {error}. Export it again.") from error
    if len(rows) > MAX_ROWS or len(header) > MAX_COLUMNS:
        raise Refusal(f"The file has over {MAX_ROWS:,} rows or {MAX_COLUMNS} columns. Split it.")
    id_name = next(name for name in id_names if name in header)
    found: dict[str, dict[str, str]] = {}
    for number, row in enumerate(rows, start=start + 2):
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


def write_sheet(rows: Iterable[Sequence[str]]) -> bytes:
    """With the mark by which Excel knows UTF-8, and with no cell that it would run."""
    text = io.StringIO()
    csv.writer(text).writerows(map(guarded, row) for row in rows)
    return text.getvalue().encode("utf-8-sig")


def _find_header(lines: list[str], id_names: Sequence[str]) -> tuple[int, str, list[str]]:
    """The widest reading of a line that names the id's column."""
    readings = [
        (
            at,
            separator,
            [column_key(unguarded(cell)) for cell in next(csv.reader([line], delimiter=separator))],
        )
        for at, line in enumerate(lines[:_HEADER_WITHIN_LINES])
        for separator in _SEPARATORS
    ]
    headers = [reading for reading in readings if {*id_names} & {*reading[2]}]
    if not headers:
        raise Refusal(f"The file has no column '{id_names[0]}'. Add a line that names the columns.")
    at, separator, header = min(
        headers, key=lambda reading: (len(reading[2]) < 2, reading[0], -len(reading[2]))
    )
    if twice := [name for name, count in Counter(header).items() if name and count > 1]:
        raise Refusal(f"The file has two columns named '{twice[0][:60]}'. Rename one.")
    return at, separator, header
