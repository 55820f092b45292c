"""Imports a file into a shop's table, and exports the table as a file."""

import itertools
from dataclasses import dataclass

from askahead.common.csv_escaping import write_sheet
from askahead.data.facts import Kind
from askahead.database.knowledge import Knowledge
from askahead.database.shop_table import ANSWER
from askahead.errors import Refusal
from askahead.files.excel_text import write_workbook
from askahead.serving.staff.import_report import (
    Imported,
    digest_of,
    doubts,
    filled_headings,
    report,
)
from askahead.serving.staff.merging import merge
from askahead.serving.staff.sheets import Format, Upload, read_sheet


class Outdated(Refusal):
    """The import would no longer make the changes that its preview showed."""


@dataclass(frozen=True)
class Import:
    kind: Kind
    upload: Upload
    erase_empty: bool = False
    preview: bool = False
    confirm: str | None = None
    """The digest of the changes that were previewed, if no others may be made."""

    def __call__(self, shop: Knowledge) -> Imported:
        """Make all of the file's changes or none. Other writers wait only while rows are copied."""
        with shop.table(self.kind) as table:
            columns = table.columns()
        sheet, headings = read_sheet(self.upload, self.kind, columns), filled_headings(shop)
        if (
            not sheet.rows
            and sheet.headings.keys() != _exported(self.kind, columns.headings).keys()
        ):
            raise Refusal("The file has a header but no rows.")
        with shop.table(self.kind, writing=True) as table:
            merged = merge(sheet, table, erase_empty=self.erase_empty)
            if merged.skipped == len(sheet.rows) > 0:
                raise Refusal(f"No row has anything in the column '{sheet.headings[ANSWER]}'.")
            result = report(sheet, merged, table, [*doubts(sheet, merged, table, headings)])
            if self.preview:
                return result
            self._check(result.digest)
            staged = table.stage(merged.changes)
            if table.lock().revision != merged.before.revision:  # someone has written meanwhile
                merged = merge(sheet, table, erase_empty=self.erase_empty)
                self._check(digest_of(merged, table))
                result = report(sheet, merged, table, result.warnings)
                staged = table.stage(merged.changes)
            table.put_staged(staged, merged.after)
        return result

    def _check(self, digest: str) -> None:
        if self.confirm not in (None, digest):
            raise Outdated(
                f"Some of these {self.kind}s have been changed since the preview, so nothing was "
                "imported. Look at a new preview."
            )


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
