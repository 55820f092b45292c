"""From the server's log to rows of the turns table."""

import itertools
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import pyarrow as pa

from askahead.records.traffic import CLIENTS_ID, Served

_TEXTS = ["conversation_id", "role", "text", "intent", "label_source", "shop_id", CLIENTS_ID]
_COLUMNS = pa.schema(
    dict.fromkeys(_TEXTS, pa.string())
    | {"turn": pa.int64(), "timestamp": pa.timestamp("us", "UTC")}
)


@dataclass
class _Conversation:
    name: str
    turns: int = 0


def served_tables(traffic: Iterable[Served]) -> dict[str, pa.Table]:
    """Each turn once, though a client of /interpret sends the earlier ones again and again."""
    rows = []
    chats: dict[object, _Conversation] = {}
    by_ending: dict[int, list[_Conversation]] = defaultdict(list)
    for served in traffic:
        turns = [(turn.get("role", "user"), turn["text"]) for turn in served.query["turns"]]
        asked, owner = len(turns) - 1, (served.shop_id, served.conversation_id or served.subject)
        if served.reply is None:
            conversation = _continued(by_ending, hash(owner), turns) or _Conversation(
                served.request_id
            )
            known = conversation.turns
        else:  # the chat logs one exchange at a time
            conversation, known = chats.setdefault(owner, _Conversation(served.request_id)), 0
            if served.reply:
                turns.append(("agent", served.reply))
        for at, (role, text) in enumerate(turns[known:], start=known):
            row = {
                "conversation_id": conversation.name,
                "turn": conversation.turns,
                "role": role,
                "text": text,
            }
            row |= {
                "timestamp": served.time,
                "shop_id": served.shop_id,
                CLIENTS_ID: served.conversation_id,
            }
            if at == asked:
                row |= {"intent": served.label, "label_source": served.label_source}
            rows.append(row)
            conversation.turns += 1
        if served.reply is None:
            by_ending[_endings(hash(owner), turns)[-1]].append(conversation)
    return {"turns": pa.Table.from_pylist(rows, _COLUMNS)}


def _continued(
    by_ending: dict[int, list[_Conversation]], owner: int, turns: list[tuple[str, str]]
) -> _Conversation | None:
    """The longest logged conversation that these turns go on from."""
    for ending in reversed(_endings(owner, turns[:-1])):
        if waiting := by_ending.get(ending):
            return waiting.pop()
    return None


def _endings(owner: int, turns: list[tuple[str, str]]) -> list[int]:
    """For each turn, a hash of everything up to it."""
    return list(itertools.accumulate(turns, lambda past, turn: hash((past, turn)), initial=owner))[
        1:
    ]
