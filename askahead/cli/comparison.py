"""Shows the comparison of two versions in the terminal."""

from collections.abc import Iterator

from rich.table import Column, Table
from rich.text import Text

from askahead.common.wording import counted, day_range, shortened
from askahead.records.comparison import Difference, Row, SomeRows, VersionComparison
from askahead.records.evaluation import title_of
from askahead.records.gate_sentences import describe_slice
from askahead.runners.console import printable, stdout

_SLICES, _CHANGES, _ROWS = 12, 8, 5
_LONGEST_ROW = 200  # characters; a request's id alone may take 50


def show_comparison(found: VersionComparison) -> None:
    for part in _parts(found):
        stdout.print(part, soft_wrap=not isinstance(part, Table))


def _parts(found: VersionComparison) -> Iterator[str | Text | Table]:
    rows = counted(found.rows, "row" if found.source == "file" else "logged request")
    if found.first_day and found.last_day:
        rows += f" of {day_range(found.first_day, found.last_day)}"
    yield f"A is {found.a}, and B is {found.b}."
    shared = f", and share {found.overlap:.1%} of their suggestions" if found.overlap else ""
    yield f"On {rows}, they agree on {found.agreement:.1%} of the first answers{shared}."
    yield from (Text(note, "yellow") for note in found.notes)
    if found.labelled_rows:
        yield f"\n{_verdict(found.differences[0])}"
        yield _table(found, [(title_of(each.metric), each) for each in found.differences])
        yield from _slices(found)
        yield from _rows("Fixed by B", found.fixed)
        yield from _rows("Broken by B", found.broken)
    else:
        yield "No row has a label that could say which is better."
    if found.changes:
        yield f"\nThe commonest of {counted(found.changed, 'change')}, from A to B:"
    for change in found.changes[:_CHANGES]:
        example = _quoted(change.examples[0])
        yield f"{change.count:>7,}  {shortened(change.a)} → {shortened(change.b)}, as for {example}"


def _verdict(main: Difference) -> str:
    claim = "B is better than A" if main.low > 0 else "B is worse than A"
    claim = claim if _is_clear(main) else "Neither is clearly better"
    return f"{claim} in {title_of(main.metric)}, on {counted(main.rows, 'labelled row')}."


def _slices(found: VersionComparison) -> Iterator[str | Table]:
    """Clear differences come first, and the worst of those first."""
    if not found.slices:
        return
    ordered = sorted(found.slices, key=lambda each: each.difference if _is_clear(each) else 2)
    some = f" (the first {_SLICES} of {len(ordered):,})" * (len(ordered) > _SLICES)
    yield f"\n{title_of(ordered[0].metric)} by slice{some}:"
    yield _table(found, [(describe_slice(each.slice), each) for each in ordered[:_SLICES]])


def _table(found: VersionComparison, lines: list[tuple[str, Difference]]) -> Table:
    headings = ["rows", "A", "B", "B - A", f"{100 * found.confidence:g}% interval"]
    figures = (Column(heading, justify="right", no_wrap=True) for heading in headings)
    table = Table(Column(overflow="fold"), *figures, box=None)
    for name, each in lines:
        table.add_row(
            Text(printable(name)),
            *(f"{each.rows:,}", f"{each.a:.3f}", f"{each.b:.3f}", f"{each.difference:+.3f}"),
            f"{each.low:+.3f} to {each.high:+.3f}",
            style=("green" if each.low > 0 else "red") if _is_clear(each) else None,
        )
    return table


def _rows(title: str, rows: SomeRows) -> Iterator[str]:
    yield f"\n{title}: {counted(rows.count, 'row')}"
    yield from (f"  {_row(each)}" for each in rows.examples[:_ROWS])


def _row(row: Row) -> str:
    where = f"row {row.number:,}, " if row.number else ""
    return f"{shortened(row.a)} → {shortened(row.b)}, for {where}{_quoted(row)}"


def _quoted(row: Row) -> str:
    return f"'{shortened(row.row, _LONGEST_ROW)}'"


def _is_clear(difference: Difference) -> bool:
    return difference.low > 0 or difference.high < 0
