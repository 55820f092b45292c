"""Says what an import changes, and what in it looks like a mistake."""

import hashlib
import itertools
from collections.abc import Iterator

from pydantic_core import to_json

from askahead.database.knowledge import Knowledge
from askahead.database.shop_table import ANSWER, Change, Columns, ShopTable
from askahead.errors import some_of
from askahead.protocols.queries import ResponseBody
from askahead.serving.answers import unknown_blanks
from askahead.serving.staff.merging import ROUNDED, Merge, changed_cells, changed_keys
from askahead.serving.staff.sheets import Sheet

_EXAMPLES = 20  # of changed rows, and again of new ones
_LONGEST_CELL_SHOWN = 300
_IDS_TRIED_WITH_ZEROS = 2_000
_MOST_LEADING_ZEROS = 5


class ChangedCell(ResponseBody):
    heading: str
    before: str | None
    after: str | None


class ChangedRow(ResponseBody):
    id: str
    is_new: bool
    cells: list[ChangedCell]


class Imported(ResponseBody):
    """What an import has changed or, in a preview, what it would change."""

    rows: int
    """The number of rows that were read, less those that were skipped."""
    added: int
    changed: int
    unchanged: int
    skipped: int
    """The number of rows that are left out: totals, notes, and new intents with no answer."""
    kept: int
    """The number of facts that stay although their cells are empty."""
    erased: int
    """The number of facts that go because of `erase_empty`."""
    sheet: str | None
    """The workbook's sheet that was read."""
    id_column: str
    new_columns: list[str]
    changed_columns: dict[str, int]
    """For each heading, the number of existing rows in which its value changes."""
    examples: list[ChangedRow]
    """The first 20 changed rows and the first 20 new ones."""
    warnings: list[str]
    digest: str
    """Identifies these changes. Send it as `confirm` to make exactly them, or none."""


def _digest(merge: Merge, table: ShopTable) -> str:
    digest = hashlib.sha256(to_json([table.shop_id, table.kind]))
    for row_id, change in merge.changes.items():
        before, after = change.before or {}, change.after or {}
        cells = [(key, before.get(key), after.get(key)) for key in changed_keys(change)]
        digest.update(to_json([row_id, change.before is None, cells]))
    return digest.hexdigest()[:32]


def report(sheet: Sheet, merge: Merge, table: ShopTable, warnings: list[str]) -> Imported:
    added = {row_id: each for row_id, each in merge.changes.items() if each.before is None}
    changed = {row_id: each for row_id, each in merge.changes.items() if row_id not in added}
    shown = [*itertools.islice(changed, _EXAMPLES), *itertools.islice(added, _EXAMPLES)]
    columns = merge.before.with_headings(sheet.headings.values())
    known = {*merge.before.headings, *([ANSWER] if table.kind == "answer" else [])}
    return Imported(
        rows=len(sheet.rows) - merge.skipped,
        added=len(added),
        changed=len(changed),
        unchanged=merge.unchanged,
        skipped=merge.skipped,
        kept=merge.kept,
        erased=sum(
            len({*(each.before or ())} - {*(each.after or ())}) for each in changed.values()
        ),
        sheet=sheet.title,
        id_column=sheet.id_heading,
        new_columns=[heading for key, heading in columns.headings.items() if key not in known],
        changed_columns={
            columns.headings[key]: count for key, count in changed_cells(changed.values()).items()
        },
        examples=[_example(row_id, merge.changes[row_id], columns) for row_id in shown],
        warnings=warnings,
        digest=_digest(merge, table),
    )


def filled_headings(shop: Knowledge) -> dict[str, list[str]]:
    """The headings under which some product, and some order, has an id or a value."""
    found = {}
    for kind in ("product", "order"):
        columns = shop.columns(kind)
        filled = (text for key, text in columns.headings.items() if columns.filled[key])
        found[kind] = [columns.id_heading, *filled]
    return found


def doubts(
    sheet: Sheet, merge: Merge, table: ShopTable, headings: dict[str, list[str]]
) -> Iterator[str]:
    """Yield a warning for each likely mistake. `headings` is what `filled_headings` gave."""
    if above := sheet.header.passed_over:
        yield (
            f"The headings are taken from line {sheet.header.line}, and all above it is left out "
            f"as a title. If line {above} starts a table too, import that as a file of its own."
        )
    if merge.total_row:
        yield f"The last row, '{merge.total_row}', is taken for a row of totals and left out."
    if notes := some_of(repr(note[:60]) for note in merge.notes):
        yield f"These lines have no facts, and are taken for notes and left out: {notes}."
    if table.kind == "answer":
        yield from _unknown_blanks(merge, headings)
        return
    known = merge.before.headings.keys()
    all_new = not merge.unchanged and all(each.before is None for each in merge.changes.values())
    if known and sheet.headings and all_new and known.isdisjoint(sheet.headings):
        yield f"The file shares no id and no column with your {table.kind}s. Is it the right one?"
    bare = (row_id[:60] for row_id, each in merge.changes.items() if each == Change(None, {}))
    if sheet.headings and (ids := some_of(bare)):
        yield f"These new {table.kind}s have no facts, and may be notes or subheadings: {ids}."
    yield from _lost_digits(sheet, merge, table)


def _unknown_blanks(merge: Merge, headings: dict[str, list[str]]) -> Iterator[str]:
    found = (
        f"{{{blank}}} in {intent}"
        for intent, change in merge.changes.items()
        for blank in unknown_blanks((change.after or {})[ANSWER], headings)
    )
    if blanks := some_of(found):
        yield f"No fact fills {blanks}. An answer is not sent until all its blanks can be filled."


def _lost_digits(sheet: Sheet, merge: Merge, table: ShopTable) -> Iterator[str]:
    new = (id_ for id_, each in merge.changes.items() if each.before is None and id_.isdigit())
    padded = {
        "0" * zeros + row_id: row_id
        for row_id in itertools.islice(new, _IDS_TRIED_WITH_ZEROS)
        for zeros in range(1, _MOST_LEADING_ZEROS + 1)
    }
    shorn = [f"{id_} is now {padded[id_]}" for id_ in table.rows(padded.keys() - sheet.rows.keys())]
    rounded: dict[str, str] = {}
    for before, after in merge.changes.values():
        for key, text in (after or {}).items():
            if (old := (before or {}).get(key, "")) == text:
                continue
            if text.isdigit() and old.lstrip("0") == text:
                shorn.append(f"{old} is now {text}")
            elif ROUNDED.fullmatch(text):
                rounded.setdefault(key, f"{text} under '{sheet.headings[key]}'")
    if shorn:
        yield f"Leading zeros seem to be lost: {some_of(shorn, 3)}. Format the column as text."
    if rounded:
        yield f"Long numbers seem to be rounded: {some_of(rounded.values())}. Format them as text."


def _example(row_id: str, change: Change, columns: Columns) -> ChangedRow:
    def shown(facts: dict[str, str] | None, key: str) -> str | None:
        text = (facts or {}).get(key)
        return text[:_LONGEST_CELL_SHOWN] + "…" if text and text[_LONGEST_CELL_SHOWN:] else text

    cells = [
        ChangedCell(
            heading=columns.headings[key],
            before=shown(change.before, key),
            after=shown(change.after, key),
        )
        for key in changed_keys(change)
    ]
    return ChangedRow(id=row_id, is_new=change.before is None, cells=cells)
