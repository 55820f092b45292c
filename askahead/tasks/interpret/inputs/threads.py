"""Joins the server's logged requests into threads of turns, in which each turn stands once.

A thread is a run of turns in which each one was interpreted after exactly the ones before it. A
conversation is usually one thread. It is several if its client cuts or edits what it sends, or if
its id is used again by another user or after it has expired.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

from askahead.common.timeutil import DAY
from askahead.records.traffic import BIASED_SOURCES

Spoken = tuple[str, str]
"""A turn's role and text."""
_RETRY_WINDOW = 600 * 10**6  # microseconds


class Label(NamedTuple):
    intent: str
    source: str
    by_operator: bool


@dataclass(slots=True)
class Thread:
    name: str
    shop_id: str | None
    conversation_id: str | None
    user_id: str | None
    asker: str
    length: int = 0


@dataclass(slots=True)
class LoggedTurn:
    thread: Thread
    number: int
    role: str
    text: str
    time: int
    label: Label | None = None

    def give(self, label: Label | None) -> None:
        """As for one request: a later label wins, but a user's never replaces an agent's."""
        is_weaker = self.label and self.label.source not in BIASED_SOURCES
        if label and not (is_weaker and label.source in BIASED_SOURCES):
            self.label = label


class Threads:
    def __init__(self, longest_pause: int) -> None:
        self._longest_pause = longest_pause
        self.turns: list[LoggedTurn] = []
        self._chats: dict[tuple[str | None, ...], LoggedTurn] = {}
        """The last turn of each chat that can go on, by its shop, its id and its user."""
        self._by_prefix: dict[int, LoggedTurn] = {}
        """Each turn of a dialogue, by a hash of its owner and of everything up to it."""

    def add(self, request: dict[str, Any], user_id: str | None, turns: list[Spoken]) -> None:
        """Take in one row of the log. Its last turn is the one that was interpreted."""
        thread = Thread(
            request["request_id"],
            request["shop_id"],
            request["conversation_id"],
            user_id,
            asker=request["subject"] or request["request_id"],
        )
        if request["reply"] is None:
            asked = self._add_dialogue(thread, turns, request["time"])
        else:  # the chat keeps the conversation itself, and logs one exchange at a time
            asked = self._add_to_chat(thread, turns[-1], request["time"])
            if request["reply"]:
                self._append(asked.thread, ("agent", request["reply"]), request["time"])
        asked.thread.user_id = asked.thread.user_id or user_id  # who may log in half way
        if request["label"]:
            asked.give(
                Label(request["label"], request["label_source"], request["label_by_operator"])
            )

    def _add_to_chat(self, new: Thread, turn: Spoken, time: int) -> LoggedTurn:
        """Join a turn to those that the server read it with, by the rule of `Conversations`."""
        chat = new.shop_id, new.conversation_id
        anonymous = self._chats.pop((*chat, None), None)
        own = self._chats.get((*chat, new.user_id))
        live = (t.thread for t in (own, anonymous) if t and time - t.time <= self._longest_pause)
        self._chats[*chat, new.user_id] = asked = self._append(next(live, new), turn, time)
        return asked

    def _add_dialogue(self, thread: Thread, turns: list[Spoken], time: int) -> LoggedTurn:
        """A client of /interpret sends the earlier turns again with each new one."""
        prefix, prefixes = hash((thread.shop_id, thread.conversation_id or thread.user_id)), []
        for turn in turns:
            prefixes.append(prefix := hash((prefix, turn)))
        # With no id, the same words on another occasion are another conversation.
        same = self._turn_at(prefixes[-1], thread.user_id)
        if same and time - same.time <= (DAY if thread.conversation_id else _RETRY_WINDOW):
            return same
        known = next(
            filter(None, (self._turn_at(p, thread.user_id) for p in prefixes[-2::-1])), None
        )
        if known and known.number == known.thread.length - 1:
            thread = known.thread
        for prefix, turn in list(zip(prefixes, turns, strict=True))[thread.length :]:
            self._by_prefix[prefix] = self._append(thread, turn, time)
        return self.turns[-1]

    def _turn_at(self, prefix: int, user_id: str | None) -> LoggedTurn | None:
        """The turn that ends a prefix, unless another user has had that conversation's id."""
        turn = self._by_prefix.get(prefix)
        return turn if turn and (not user_id or turn.thread.user_id in (None, user_id)) else None

    def _append(self, thread: Thread, turn: Spoken, time: int) -> LoggedTurn:
        self.turns.append(LoggedTurn(thread, thread.length, *turn, time))
        thread.length += 1
        return self.turns[-1]
