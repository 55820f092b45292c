"""From the server's log to rows of the turns table."""

import itertools
from collections import defaultdict
from collections.abc import Container, Iterable
from dataclasses import dataclass

import pyarrow as pa

from askahead.online import Served

_COLUMNS = pa.schema(
    {
        **dict.fromkeys(["conversation_id", "role", "text", "intent"], pa.string()),
        **dict.fromkeys(["label_source", "shop_id"], pa.string()),
        "turn": pa.int64(),
        "timestamp": pa.timestamp("us", "UTC"),
    }
)


@dataclass
class _Conversation:
    name: str
    turns: int = 0


def served_tables(traffic: Iterable[Served], own_ids: Container[str]) -> dict[str, pa.Table]:
    """Each turn once, though a client of /interpret sends the earlier ones again and again."""
    rows = []
    chats: dict[object, _Conversation] = {}
    by_ending: dict[int, list[_Conversation]] = defaultdict(list)
    for served in traffic:
        if served.conversation_id in own_ids:
            continue
        turns = [(turn.get("role", "user"), turn["text"]) for turn in served.query["turns"]]
        asked, owner = len(turns) - 1, (served.shop_id, served.conversation_id or served.subject)
        if served.reply is None:
            conversation = _continued(by_ending, hash(owner), turns) or _Conversation(
                served.request_id
            )
            known = conversation.turns
        else:  # the chat logs one exchange at a time
            conversation, known = chats.setdefault(owner, _Conversation(served.request_id)), 0
            turns += [("agent", served.reply)] * bool(served.reply)
        for at, (role, text) in enumerate(turns[known:], start=known):
            label = (served.label, served.label_source) if at == asked else (None, None)
            place = (served.shop_id, conversation.turns, served.time)
            rows.append((conversation.name, role, text, *label, *place))
            conversation.turns += 1
        if served.reply is None:
            by_ending[_endings(hash(owner), turns)[-1]].append(conversation)
    columns = [pa.array([row[at] for row in rows], each.type) for at, each in enumerate(_COLUMNS)]
    return {"turns": pa.table(columns, schema=_COLUMNS)}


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
