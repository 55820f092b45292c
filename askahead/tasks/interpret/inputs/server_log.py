"""From the server's log to rows of the turns table."""

import itertools
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import pyarrow as pa

from askahead.records.traffic import CLIENTS_ID, LoggedRequest

_TEXTS = ["conversation_id", "role", "text", "intent", "label_source", "shop_id", CLIENTS_ID]
_COLUMNS = pa.schema(
    dict.fromkeys(_TEXTS, pa.string())
    | {"turn": pa.int64(), "timestamp": pa.timestamp("us", "UTC")}
)


@dataclass
class _Conversation:
    name: str
    turns: int = 0


def logged_tables(traffic: Iterable[LoggedRequest]) -> dict[str, pa.Table]:
    """Each turn once, though a client of /interpret sends the earlier ones again and again."""
    rows = []
    chats: dict[object, _Conversation] = {}
    by_ending: dict[int, list[_Conversation]] = defaultdict(list)
    for logged in traffic:
        turns = [(turn.get("role", "user"), turn["text"]) for turn in logged.query["turns"]]
        asked, owner = len(turns) - 1, (logged.shop_id, logged.conversation_id or logged.subject)
        if logged.reply is None:
            conversation = _continued(by_ending, hash(owner), turns) or _Conversation(
                logged.request_id
            )
            known = conversation.turns
        else:  # the chat logs one exchange at a time
            conversation, known = chats.setdefault(owner, _Conversation(logged.request_id)), 0
            if logged.reply:
                turns.append(("agent", logged.reply))
        for at, (role, text) in enumerate(turns[known:], start=known):
            row = {
                "conversation_id": conversation.name,
                "turn": conversation.turns,
                "role": role,
                "text": text,
            }
            row |= {
                "timestamp": logged.time,
                "shop_id": logged.shop_id,
                CLIENTS_ID: logged.conversation_id,
            }
            if at == asked:
                row |= {"intent": logged.label, "label_source": logged.label_source}
            rows.append(row)
            conversation.turns += 1
        if logged.reply is None:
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
