"""Lays reviewers' labels over the table of turns.

A label holds for every turn that says the same after the same earlier turns. Where the table has no
such example, the turn is added as an undated one, so a label outlives the log and the window.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import pyarrow as pa

from askahead.data import sql
from askahead.data.snapshot import FIRST_REVIEWED_ROW, REVIEWED
from askahead.records.review import MAX_CONTEXT, ReviewLabel, ReviewTurn, Said, plain_text, said
from askahead.tasks.interpret.inputs.turns import REVIEW_THREAD

_ADDED = pa.schema(
    dict.fromkeys(("thread", "shop_id", "user_id", "conversation_id", "turn"), pa.string())
    | dict.fromkeys(("role", "text", "intent"), pa.string())
)


class _Row(NamedTuple):
    row_order: int
    intent: str | None
    time: int | None
    conversation_id: str | None
    text: str
    earlier: list[tuple[str, str]] | None


def with_labels(db: sql.Connection, view: str, labels: Sequence[ReviewLabel], where: str) -> str:
    """See `Review.with_labels`."""
    newest = {label.item.turn.said: label for label in labels}
    # An export may spell a logged turn's context otherwise, but the turn is still the same.
    logged: dict[tuple[object, ...], Said] = {
        (turn.time, turn.conversation_id or turn.request_id, plain_text(turn.text)): turn.said
        for turn in (label.item.turn for label in labels)
        if turn.request_id
    }
    copies: dict[Said, list[_Row]] = defaultdict(list)
    for row in _rows_saying(db, view, {text for _, text in newest}, where):
        key = said(row.earlier or [], row.text)
        copies[logged.get((row.time, row.conversation_id, key[1]), key)].append(row)

    changed: dict[int, str] = {}
    added: list[dict[str, Any]] = []
    for key, label in newest.items():
        rows, intent = copies[key], label.intent
        if not rows:
            added += _conversation(label)
            continue
        # Copies that agree stay as they are, or one label would pass for a review of them all.
        changed |= {row.row_order: intent for row in rows if row.intent not in (None, intent)}
        changed[_likeliest(rows, label.item.turn).row_order] = intent

    orders, intents = pa.array(changed, pa.int64()), pa.array(changed.values(), pa.string())
    db.register("relabelled", pa.table({"row_order": orders, "given": intents}))
    numbers = pa.array(range(FIRST_REVIEWED_ROW, FIRST_REVIEWED_ROW + len(added)), pa.int64())
    db.register("added", pa.Table.from_pylist(added, _ADDED).append_column("row_order", numbers))
    db.execute(
        f"""CREATE VIEW reviewed_rows AS
            SELECT rows.* REPLACE (coalesce(given, intent) AS intent,
                                   if(given IS NULL, label_source, 'review') AS label_source),
                   given IS NOT NULL AS {REVIEWED}
            FROM {view} AS rows LEFT JOIN relabelled USING (row_order)
            UNION ALL BY NAME
            SELECT *, if(intent IS NULL, NULL, 'review') AS label_source, true AS {REVIEWED}
            FROM added"""
    )
    return "reviewed_rows"


def _rows_saying(db: sql.Connection, view: str, texts: set[str], where: str) -> list[_Row]:
    """The users' turns with one of these plain texts that are examples, or could stay as such."""
    is_wanted = f"role = 'user' AND (intent IS NOT NULL OR day IS NULL) AND {where}"
    spellings = db.sql(f"SELECT DISTINCT text FROM {view} WHERE {is_wanted} AND text IS NOT NULL")
    alike = [text for (text,) in spellings.fetchall() if plain_text(text) in texts]
    db.register("spellings", pa.table({"text": pa.array(alike, pa.string())}))
    found = db.execute(
        f"""WITH wanted AS MATERIALIZED (
                SELECT row_order, thread FROM {view}
                WHERE {is_wanted} AND text IN (FROM spellings)),
            turns AS (
                SELECT *, bool_and(turn IS NOT NULL) OVER (PARTITION BY thread) AS is_numbered
                FROM {view} WHERE thread IN (SELECT thread FROM wanted)),
            contexts AS (
                SELECT row_order, list(row(role, coalesce(text, ''))) OVER (
                    PARTITION BY thread
                    ORDER BY if(is_numbered, turn::BIGINT, 0), timestamp NULLS FIRST, row_order
                    ROWS BETWEEN {MAX_CONTEXT} PRECEDING AND 1 PRECEDING) AS earlier
                FROM turns)
            SELECT row_order, intent, epoch_us(timestamp), conversation_id, text, earlier
            FROM {view} SEMI JOIN wanted USING (row_order) LEFT JOIN contexts USING (row_order)"""
    )
    return [_Row(*row) for row in found.fetchall()]


def _likeliest(rows: list[_Row], turn: ReviewTurn) -> _Row:
    """The copy that stands for the reviewed turn: an example, and the nearest in time."""
    time = turn.time or 0
    return min(rows, key=lambda row: (not row.intent, abs((row.time or 0) - time), row.row_order))


def _conversation(label: ReviewLabel) -> list[dict[str, Any]]:
    turn = label.item.turn
    shared = turn.model_dump(include={"shop_id", "user_id", "conversation_id"})
    shared["thread"] = f"{REVIEW_THREAD}{label.number}"
    rows = [
        shared | {"turn": str(number), "role": role, "text": text or None}
        for number, (role, text) in enumerate([*turn.context, ("user", turn.text)])
    ]
    rows[-1]["intent"] = label.intent
    return rows
