"""Imports a file into a shop's table, and exports the table as a file."""

import itertools
import time
from collections.abc import Iterator
from dataclasses import dataclass

from askahead.common.csv_escaping import write_sheet
from askahead.data.facts import Facts, Kind
from askahead.database.knowledge import Knowledge
from askahead.database.shop_table import ANSWER, Change
from askahead.database.trouble import DatabaseTrouble
from askahead.errors import Refusal, some_of
from askahead.files.excel_text import write_workbook
from askahead.serving.staff.import_report import Imported, doubts, filled_headings, report
from askahead.serving.staff.merging import Merge, merge, rebased, refuse_orders
from askahead.serving.staff.sheets import Format, Upload, read_sheet

_CHARACTERS_AT_ONCE = 300_000  # about 2,000 rows, which take some 40 ms to write
_CHARACTERS_A_ROW = 70  # what a row costs besides its text
_PAUSE_SECONDS = 0.025  # a writer that waits for SQLite's lock tries again this often


class Outdated(Refusal):
    """The import would no longer make the changes that its preview showed."""


class Unfinished(Refusal):
    """The database failed when some of an import's rows had been written."""


@dataclass(frozen=True)
class Import:
    kind: Kind
    upload: Upload
    erase_empty: bool = False
    preview: bool = False
    confirm: str | None = None
    """The digest of the changes that were previewed, if no others may be made."""

    def __call__(self, shop: Knowledge) -> Imported:
        """Check the whole file, and only then make its changes."""
        columns = shop.columns(self.kind)
        sheet, headings = read_sheet(self.upload, self.kind, columns), filled_headings(shop)
        if self.kind == "product":
            refuse_orders(sheet, columns, shop.columns("order"))
        empty_exports = [_exported(self.kind, each).keys() for each in (columns.headings, {})]
        if not sheet.rows and sheet.headings.keys() not in empty_exports:
            raise Refusal("The file has a header but no rows.")
        with shop.table(self.kind) as table:
            merged = merge(sheet, table, erase_empty=self.erase_empty)
            if merged.skipped == len(sheet.rows) > 0:
                raise Refusal(f"No row has anything in the column '{sheet.headings[ANSWER]}'.")
            result = report(sheet, merged, table, [*doubts(sheet, merged, table, headings)])
        if self.preview:
            return result
        if self.confirm not in (None, result.digest):
            raise Outdated(
                f"Some of these {self.kind}s have been changed since the preview, so this request "
                "changed nothing. Look at a new preview."
            )
        if clashes := self._write(shop, merged, [*sheet.headings.values()]):
            result.warnings.append(
                f"Edits made during the import were kept in: {some_of(clashes)}."
            )
        return result

    def _write(self, shop: Knowledge, merged: Merge, headings: list[str]) -> list[str]:
        """Write the changes, and return the ids of the rows in which someone's edit stands."""
        clashes: list[str] = []
        # SQLite has one writer at a time, and every chat turn writes.
        portions = _portions(merged.changes) if shop.database.is_sqlite else [merged.changes]
        for number, changes in enumerate(portions):
            time.sleep(_PAUSE_SECONDS if number else 0)
            try:
                with shop.table(self.kind, writing=True) as table:
                    columns = table.lock()
                    if columns.revision == merged.before.revision:
                        columns = merged.widened
                    elif columns.revision != merged.before.revision + number:
                        clashes += _rebase(changes, table.rows(changes))
                    table.put(changes, columns.with_headings(headings))
            except DatabaseTrouble as error:
                if number:
                    raise Unfinished(str(error)) from error
                raise
        return clashes


def _portions(changes: dict[str, Change]) -> Iterator[dict[str, Change]]:
    portion, size = dict[str, Change](), 0
    for row_id, change in changes.items():
        if size > _CHARACTERS_AT_ONCE:
            yield portion
            portion, size = {}, 0
        portion[row_id] = change
        size += _CHARACTERS_A_ROW + sum(map(len, (change.after or {}).values()))
    yield portion


def _rebase(changes: dict[str, Change], current: dict[str, Facts]) -> Iterator[str]:
    for row_id, change in changes.items():
        changes[row_id], clashes = rebased(change, current.get(row_id))
        if clashes:
            yield row_id


@dataclass(frozen=True)
class Export:
    kind: Kind
    format: Format

    def __call__(self, shop: Knowledge) -> bytes:
        with shop.table(self.kind) as table:
            found, columns = table.find(), table.columns()
        headings = _exported(self.kind, columns.headings)
        rows = itertools.chain(
            [[columns.id_heading, *headings.values()]],
            ([id_, *(facts.get(key, "") for key in headings)] for id_, facts in found.items()),
        )
        title = f"{self.kind.title()}s"
        return write_sheet(rows) if self.format == "csv" else write_workbook(title, rows)


def _exported(kind: Kind, headings: dict[str, str]) -> dict[str, str]:
    """A shop with no answers yet still gets the column to write them in."""
    return headings | {ANSWER: headings.get(ANSWER, ANSWER)} if kind == "answer" else headings
