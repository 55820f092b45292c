"""Turns the server's log into rows of the turns table."""

import functools
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import pyarrow as pa
from pydantic_core import from_json

from askahead.common.masking import Masker
from askahead.data import sql
from askahead.data.cell_text import CellStyle
from askahead.data.intent_tree import UNK
from askahead.data.schema import TableSchema
from askahead.data.sparse_features import Cells
from askahead.protocols.chat import turn_text
from askahead.protocols.traffic import LoggedRows, Traffic
from askahead.tasks.interpret.inputs.threads import LoggedTurn, Threads
from askahead.tasks.interpret.inputs.twins import find_twins

_TEXTS_REMEMBERED = _TURNS_AT_ONCE = 50_000


@dataclass(frozen=True)
class InterpretTraffic(Traffic):
    schema: TableSchema
    masker: Masker
    longest_pause: int
    built_in_intents = (UNK,)

    def rows(
        self, batches: Iterable[pa.Table], styles: Mapping[str, CellStyle]
    ) -> Iterator[LoggedRows]:
        threads = Threads(self.longest_pause)
        read = functools.lru_cache(_TEXTS_REMEMBERED)(lambda text: turn_text(text, self.masker))
        for request in (row for batch in batches for row in batch.to_pylist()):
            query = from_json(request["query"])
            turns = [(turn.get("role", "user"), read(turn["text"])) for turn in query["turns"]]
            request["reply"] = request["reply"] and read(request["reply"])
            threads.add(request, query.get("user_id") or _user_in(request), turns)
        for first in range(0, len(threads.turns), _TURNS_AT_ONCE):
            rows = _as_table(threads.turns[first : first + _TURNS_AT_ONCE])
            slices = self.schema.only_features.intersection(self.schema.columns) - {"timestamp"}
            yield LoggedRows(rows, {key: Cells.of(rows[key].combine_chunks()) for key in slices})

    def twins(self, db: sql.Connection, own: str, logged: str) -> pa.Table:
        return find_twins(db, own, logged)


def _user_in(request: dict[str, str | None]) -> str | None:
    """The chat logs its user only in the subject, which is `SHOP/USER` or `SHOP/CONVERSATION`."""
    who = (request["subject"] or "").removeprefix(f"{request['shop_id'] or ''}/")
    return who if who and who != request["conversation_id"] else None


def _as_table(turns: list[LoggedTurn]) -> pa.Table:
    threads, labels = [turn.thread for turn in turns], [turn.label for turn in turns]
    intents = [label and label.intent for label in labels]
    texts = {
        "thread": [thread.name for thread in threads],
        "conversation_id": [thread.conversation_id or thread.name for thread in threads],
        "shop_id": [thread.shop_id for thread in threads],
        "user_id": [thread.user_id for thread in threads],
        "asker": [thread.asker for thread in threads],
        "turn": [str(turn.number) for turn in turns],
        "role": [turn.role for turn in turns],
        "text": [turn.text or None for turn in turns],
        "intent": [UNK if intent and intent.upper() == UNK else intent for intent in intents],
        "label_source": [label and label.source for label in labels],
    }
    return pa.table(
        {name: pa.array(cells, pa.string()) for name, cells in texts.items()}
        | {
            "timestamp": pa.array([turn.time for turn in turns], pa.timestamp("us", "UTC")),
            "label_by_operator": pa.array([each and each.by_operator for each in labels], "bool"),
            "sent": pa.nulls(len(turns), pa.large_string()),
        }
    )
