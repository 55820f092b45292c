"""Deletes and masks rows of the log, in short transactions, so that a running server goes on."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from askahead.database.connection import Database
from askahead.database.tables import events, forgotten, requests, review_items
from askahead.records.forgotten import Entry, Speaker
from askahead.records.traffic import speaker_of

_ROWS_AT_ONCE = 2_000
_CONTENT = ("query", "reply", "label", "answer", "shown", "fix")


class LoggedRow(NamedTuple):
    number: int
    model: str
    time: int
    has_label: bool
    speaker: Speaker


def forgotten_in(database: Database) -> list[Entry]:
    rows = database.rows(sa.select(forgotten.c.entry).order_by(forgotten.c.entry))
    return [Entry.model_validate_json(row.entry) for row in rows]


def note_forgotten(database: Database, entries: Iterable[Entry]) -> None:
    rows = [{"entry": entry.model_dump_json()} for entry in entries]
    with database.transaction() as connection:
        connection.execute(database.insert(forgotten).on_conflict_do_nothing(), rows)


def logged_rows(database: Database) -> Iterator[LoggedRow]:
    """Who is behind every request in the log, for every model, staff's trials included."""
    c, has_user = requests.c, sa.cast(requests.c.query, sa.Text).contains('"user_id"')
    ids = (c.shop_id, c.subject, c.conversation_id, has_user)
    for rows in batches(database, requests, c.model, c.time, c.label.is_not(None), *ids):
        for number, model, time, has_label, *cells in rows:
            yield LoggedRow(number, model, time, has_label, speaker_of(*cells))


def posted_events(database: Database) -> Iterator[LoggedRow]:
    """Who is behind every event that was posted, for every model."""
    c = events.c
    for rows in batches(database, events, c.model, c.time, c.shop_id, c.user_id):
        for number, model, time, shop, user in rows:
            yield LoggedRow(number, model, time, False, Speaker(shop, user, None))


def delete_events(database: Database, numbers: Sequence[int]) -> None:
    delete_rows(database, numbers, events)


def delete_rows(database: Database, numbers: Sequence[int], table: sa.Table = requests) -> None:
    for first in range(0, len(numbers), _ROWS_AT_ONCE):
        some = numbers[first : first + _ROWS_AT_ONCE]
        with database.transaction() as connection:
            connection.execute(table.delete().where(table.c.number.in_(some)))


def delete_older(database: Database, model: str, time: int, experiment: str | None) -> int:
    """Delete a model's old events, requests and queued turns, and return how many.

    An experiment's requests stay, and so do reviewers' labels.
    """
    c = requests.c
    query = sa.select(c.number).where(c.model == model, c.time < time)
    if experiment:
        query = query.where(c.experiment.is_distinct_from(experiment))
    old_events = sa.select(events.c.number).where(events.c.model == model, events.c.time < time)
    q, count = review_items.c, 0
    old_queued = sa.select(q.number).where(q.model == model, q.logged_at < time)
    for table, old in ((requests, query), (events, old_events), (review_items, old_queued)):
        numbers = [row.number for row in database.rows(old)]
        delete_rows(database, numbers, table)
        count += len(numbers)
    return count


def rewrite_rows(
    database: Database, edit: Callable[[str, Mapping[str, Any]], dict[str, Any]]
) -> int:
    """Give `edit` each row's model and content, and store what it changes. Returns how many."""
    c, count = requests.c, 0
    for rows in batches(database, requests, c.model, *(c[name] for name in _CONTENT)):
        changes = []
        for number, model, *cells in rows:
            old = dict(zip(_CONTENT, cells, strict=True))
            if changed := {k: new for k, new in edit(model, old).items() if new != old[k]}:
                changes.append(requests.update().where(c.number == number).values(changed))
        with database.transaction() as connection:
            for change in changes:
                connection.execute(change)
        count += len(changes)
    return count


def rename_events(database: Database, rename: Callable[[str, str], str]) -> int:
    """Give `rename` each event's model and name, and store what it changes. Returns how many."""
    c, count = events.c, 0
    for rows in batches(database, events, c.model, c.name):
        with database.transaction() as connection:
            for number, model, name in rows:
                if (new := rename(model, name)) != name:  # the old digest could give the name away
                    change = events.update().where(c.number == number)
                    connection.execute(change.values(name=new, digest=f"#{number}"))
                    count += 1
    return count


def batches(
    database: Database, table: sa.Table, *columns: sa.ColumnElement[Any]
) -> Iterator[Sequence[Any]]:
    """Every row's number and these columns."""
    number, last = table.c.number, -1
    query = sa.select(number, *columns).order_by(number).limit(_ROWS_AT_ONCE)
    while rows := database.rows(query.where(number > last)):
        yield rows
        last = rows[-1].number
