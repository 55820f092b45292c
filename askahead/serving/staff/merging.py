"""Merges a sheet into a shop's table, and refuses what would damage the table."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from askahead.common.csv_escaping import guarded
from askahead.data.facts import Facts, Kind, fact_key
from askahead.database.shop_table import ANSWER, Change, Columns, ShopTable
from askahead.errors import Refusal
from askahead.serving.staff.sheets import MAX_COLUMNS, Sheet, tidy

MAX_FACTS = 199

ROUNDED = re.compile(r"\d([.,]\d+)?[eE]\+\d\d")
_EXCEL_ERRORS = {"#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#SPILL!", "#VALUE!"}
_ORDER_IDS = {"order_id", "orderid", "order_number", "order_no", "order_no.", "order_#"}
_TOTALS = {"total", "totals", "grand_total", "sum", "summe", "gesamt", "totale", "totaal"}
_FORMAT_AS_TEXT = "Format the column as text, and fill it in again from its source."


@dataclass
class Merge:
    """What a sheet would do to a table."""

    before: Columns
    widened: Columns
    """The table's columns with the sheet's."""
    changes: dict[str, Change] = field(default_factory=dict)
    unchanged: int = 0
    skipped: int = 0
    """The number of rows that are left out: totals, notes, and new intents with no answer."""
    total_row: str | None = None
    notes: list[str] = field(default_factory=list)
    kept: int = 0
    """The number of facts that stay although their cells are empty."""


def merge(sheet: Sheet, table: ShopTable, *, erase_empty: bool) -> Merge:
    columns = table.columns()
    result = Merge(columns, _columns_for(sheet, columns, table.kind))
    composed = {row_id: unicodedata.normalize("NFC", row_id) for row_id in sheet.rows}
    stored, erasable = table.rows({*composed, *composed.values()}), {*sheet.headings}
    last = next((row_id for row_id in reversed(sheet.rows) if sheet.rows[row_id]), "")
    if fact_key(last).rstrip(":") in _TOTALS and last not in stored and len(sheet.rows) > 1:
        result.total_row = last
    if table.kind == "answer":
        erasable.discard(ANSWER)
    notes = _notes(sheet, result.total_row)
    for typed, cells in sheet.rows.items():
        # Two ids that differ only in how an accent is encoded look the same.
        row_id = composed[typed] if typed not in stored and composed[typed] in stored else typed
        before = stored.get(row_id)
        lacks_answer = table.kind == "answer" and before is None and ANSWER not in cells
        if lacks_answer or row_id == result.total_row:
            result.skipped += 1
            continue
        if before is None and typed in notes:
            result.skipped += 1
            result.notes.append(typed)
            continue
        old = before or {}
        new = {key: cell for key, cell in cells.items() if not _same(old.get(key, ""), cell)}
        emptied = {key for key in old if key not in cells and key in erasable and old[key].strip()}
        if not erase_empty:
            result.kept, emptied = result.kept + len(emptied), set()
        if before is not None and not new and not emptied:
            result.unchanged += 1
            continue
        after = {key: text for key, text in (old | new).items() if key not in emptied}
        _check_row(row_id, old, new, sheet.headings)
        check_facts(row_id, after)
        result.changes[row_id] = Change(before, after)
    return result


def rebased(change: Change, current: Facts | None) -> tuple[Change, bool]:
    """Make a change to a row that has been edited since. Also tell whether the two clash.

    Where they do, the edit stands, as it would have if it had come a moment later.
    """
    if current is None:
        return (change, False) if change.before is None else (Change(None, None), True)
    edited, changed = changed_keys(Change(change.before, current)), changed_keys(change)
    after = change.after or {}
    merged = {key: text for key, text in after.items() if key not in edited}
    merged |= {key: current[key] for key in edited if key in current}
    return Change(current, merged), any(merged.get(key) != after.get(key) for key in changed)


def changed_cells(changes: Iterable[Change]) -> Counter[str]:
    """For each key, the number of existing rows whose fact changes."""
    return Counter(key for each in changes if each.before is not None for key in changed_keys(each))


def changed_keys(change: Change) -> list[str]:
    before, after = change.before or {}, change.after or {}
    return [key for key in before | after if before.get(key) != after.get(key)]


def widened(columns: Columns, headings: Iterable[str]) -> Columns:
    """Add headings, but no more than an export could be imported with."""
    wider = columns.with_headings(headings)
    if len(wider.headings) > max(MAX_COLUMNS - 1, len(columns.headings)):
        raise Refusal(f"The table would have over {MAX_COLUMNS:,} columns, which is the limit.")
    return wider


def check_facts(row_id: str, facts: Facts) -> None:
    if len(facts) > MAX_FACTS:
        raise Refusal(f"'{row_id[:60]}' would have over {MAX_FACTS} facts, which is the limit.")


def _notes(sheet: Sheet, total_row: str | None) -> set[str]:
    """The lines that have only words in the column of ids, if most real ids are not words."""

    def is_words(text: str) -> bool:
        is_capitalized = text.isalpha() and not text.islower()
        return " " in text or is_capitalized or not any(map(str.isalnum, text))

    lone = {row_id for row_id, cells in sheet.rows.items() if not cells and is_words(row_id)}
    real = [row_id for row_id, cells in sheet.rows.items() if cells and row_id != total_row]
    return lone if lone and 2 * sum(map(is_words, real)) < len(real) else set()


def _same(stored: str, cell: str) -> bool:
    """Whether a cell is what a spreadsheet makes of an exported fact."""
    return cell == stored or (bool(stored) and cell in (tidy(stored), tidy(guarded(stored))))


def refuse_orders(sheet: Sheet, products: Columns, orders: Columns) -> None:
    """Refuse a file of orders that was picked for the products."""
    id_key = fact_key(sheet.id_heading)
    keys = {id_key, *sheet.headings}
    of_orders = keys & _ORDER_IDS
    if keys <= {orders.id_key, *orders.headings}:
        of_orders |= {orders.id_key} & sheet.headings.keys()
    # Products may have an order's id as a fact, and their own export must not be refused for it.
    is_export = not sheet.header.id_position and id_key == products.id_key
    if of_orders - (products.headings.keys() if is_export else set()):
        heading = sheet.headings.get(min(of_orders), sheet.id_heading)
        raise Refusal(
            f"This looks like a file of orders, since it has the column '{heading}'. Import it "
            "under Orders, or remove that column."
        )


def _columns_for(sheet: Sheet, columns: Columns, kind: Kind) -> Columns:
    """The table's columns with the sheet's, if both know a row by the same id."""
    id_key = fact_key(sheet.id_heading)
    if not any(columns.filled.values()):
        others = {key: heading for key, heading in columns.headings.items() if key != id_key}
        columns = replace(columns, id_heading=sheet.id_heading, headings=others)
    elif id_key in columns.headings or columns.id_key in sheet.headings:
        raise Refusal(
            f"The {kind}s are known by their '{columns.id_heading}', and not by their "
            f"'{sheet.id_heading}'. The file must name each {kind} in a column "
            f"'{columns.id_heading}'."
        )
    elif columns.id_heading == id_key:
        columns = replace(columns, id_heading=sheet.id_heading)
    return widened(columns, sheet.headings.values())


def _check_row(row_id: str, old: Facts, new: Facts, headings: Mapping[str, str]) -> None:
    """Refuse values that a spreadsheet has spoilt."""
    if ROUNDED.fullmatch(row_id):
        raise Refusal(f"The id {row_id} is a long number that was rounded. {_FORMAT_AS_TEXT}")
    if row_id in _EXCEL_ERRORS:
        raise Refusal(f"An id is the error {row_id}. Mend its formula.")
    for key, cell in new.items():
        if cell in _EXCEL_ERRORS:
            raise Refusal(
                f"In the row for {row_id[:60]}, '{headings[key]}' is the error {cell}. Mend its "
                "formula, or empty the cell."
            )
        if ROUNDED.fullmatch(cell) and (key == "product_id" or old.get(key, "").isdigit()):
            raise Refusal(
                f"In the row for {row_id[:60]}, '{headings[key]}' was rounded to {cell}. "
                f"{_FORMAT_AS_TEXT}"
            )
