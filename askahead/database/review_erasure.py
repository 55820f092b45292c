"""Deletes and masks the turns that the review queue and its labels hold, for every model."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import sqlalchemy as sa

from askahead.database.connection import Database
from askahead.database.erasure import LoggedRow, batches, delete_rows
from askahead.database.review_rows import item_row, turn_row
from askahead.database.tables import review_items as items
from askahead.database.tables import review_labels as labels
from askahead.database.tables import review_queues as queues
from askahead.database.tables import review_skips as skips
from askahead.records.review import ReviewItem


def queued_turns(database: Database) -> Iterator[LoggedRow]:
    """Who is behind every turn in a queue."""
    for row, item in _items(database, items):
        yield LoggedRow(row.number, row.model, item.turn.time or 0, False, item.turn.speaker)


def reviewed_turns(database: Database) -> Iterator[LoggedRow]:
    """Who is behind every turn that has a label, undone or not."""
    for row, item in _items(database, labels):
        yield LoggedRow(row.number, row.model, item.turn.time or row.time, True, item.turn.speaker)


def delete_turns(database: Database, queued: Sequence[int], reviewed: Sequence[int]) -> None:
    delete_rows(database, queued, items)
    delete_rows(database, reviewed, labels)
    _tidy(database)


def reword_turns(database: Database, edit: Callable[[str, str], str]) -> int:
    """Give `edit` each text after its model, and store what it changes. Returns how many turns."""
    count = 0
    for table, as_row in ((items, item_row), (labels, turn_row)):
        for row, old in _items(database, table):
            changes = as_row(row.model, new := old.reworded(partial(edit, row.model)))
            if table is labels:
                changes["intent"] = edit(row.model, row.intent)
            if new == old and changes.get("intent") == getattr(row, "intent", None):
                continue
            c, count = table.c, count + 1
            with database.transaction() as connection:
                if table is items:  # two rows of a file may have become one
                    twin = (c.model == row.model) & (c.turn_id == changes["turn_id"])
                    connection.execute(table.delete().where(twin, c.number != row.number))
                connection.execute(table.update().where(c.number == row.number).values(changes))
    _tidy(database)
    return count


def _items(database: Database, table: sa.Table) -> Iterator[tuple[Any, ReviewItem]]:
    for rows in batches(database, table, *(c for c in table.c if c is not table.c.number)):
        yield from ((row, ReviewItem.model_validate_json(row.item)) for row in rows)


def _tidy(database: Database) -> None:
    """Drop the skips of turns that are gone, and have the servers read the labels again."""
    is_queued = sa.exists().where(
        items.c.model == skips.c.model, items.c.turn_id == skips.c.turn_id
    )
    with database.transaction() as connection:
        connection.execute(queues.update().values(erasures=queues.c.erasures + 1))
        connection.execute(skips.delete().where(~is_queued))
