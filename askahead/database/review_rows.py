"""What the code for the review queue and for its labels shares."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import sqlalchemy as sa

from askahead.database.connection import Database
from askahead.database.erasure import forgotten_in
from askahead.database.tables import review_queues as queues
from askahead.records.forgotten import Forgotten
from askahead.records.review import ReviewItem, text_digest

_VALUES_AT_ONCE = 2_000

T = TypeVar("T")


@contextmanager
def locked(
    database: Database, model: str, *, changes_labels: bool = False
) -> Iterator[sa.Connection]:
    """A transaction that waits for every other one on this model's review tables."""
    step = int(changes_labels)
    claim = database.insert(queues).values(model=model, revision=step)
    claim = claim.on_conflict_do_update(
        index_elements=[queues.c.model], set_={"revision": queues.c.revision + step}
    )
    with database.transaction(flushed=changes_labels) as connection:
        connection.execute(claim)
        yield connection


def remembered(database: Database, items: Sequence[ReviewItem]) -> list[ReviewItem]:
    """Leave out forgotten people, who may be in a file or a queue that was made before."""
    forgotten = Forgotten(entries=forgotten_in(database))
    is_gone = forgotten.covers([item.turn.speaker for item in items])
    return [item for item, gone in zip(items, is_gone, strict=True) if not gone]


def no_row(*conditions: sa.ColumnElement[bool]) -> sa.ColumnElement[bool]:
    """NOT EXISTS, as one look-up in an index for each outer row.

    The OFFSET keeps PostgreSQL from making it a join, which is quadratic until it has analysed a
    large import.
    """
    return ~sa.select(sa.literal(1)).where(*conditions).offset(0).exists()


def turn_row(model: str, item: ReviewItem) -> dict[str, Any]:
    """The columns that the queue and the labels both have."""
    return {
        "model": model,
        "turn_id": item.turn.turn_id,
        "text_digest": text_digest(item.turn.text),
        "item": item.model_dump_json(exclude_defaults=True),
    }


def item_row(model: str, item: ReviewItem) -> dict[str, Any]:
    listed = {name: getattr(item, name) for name in ("reason", "rank", "label", "cluster")}
    logged_at = item.turn.time if item.turn.request_id else None
    return turn_row(model, item) | listed | {"logged_at": logged_at}


def in_chunks(values: Iterable[T]) -> Iterator[list[T]]:
    """A statement can take only so many parameters."""
    listed = list(values)
    return (listed[at : at + _VALUES_AT_ONCE] for at in range(0, len(listed), _VALUES_AT_ONCE))
