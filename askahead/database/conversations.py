"""The chat's conversations, as the log holds them: one row for each exchange.

A conversation's id is not enough to go on with it, since clients reuse ids. Within a shop and an
id, a signed-in user goes on from their own last exchange. Anyone else, such as a user who has just
signed in, goes on from the id's last exchange only if that was anonymous. No one goes on after a
pause that is longer than `serving.conversation_minutes`.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import sqlalchemy as sa

from askahead.database.connection import Database
from askahead.database.tables import requests
from askahead.records.forgotten import Speaker
from askahead.records.traffic import speaker_of, subject_of
from askahead.spec.base import Spec

_ROWS_AT_ONCE = 32  # about as many exchanges as a model reads
_AFTER_ALL = 2**63 - 1

_c = requests.c
_IN_CHAT = (
    (_c.model == sa.bindparam("model"))
    & (_c.shop_id == sa.bindparam("shop_id"))
    & (_c.trial == sa.bindparam("trial"))
    & _c.reply.is_not(None)
)
_OWN_NUMBER = sa.select(_c.number).where(_c.request_id == sa.bindparam("request_id"))
_BEFORE = sa.bindparam("before", type_=sa.BigInteger)
_EARLIER = (
    sa.select(_c.number, _c.time, _c.subject, _c.query, _c.reply)
    .where(_IN_CHAT, _c.conversation_id == sa.bindparam("conversation_id"))
    .where(_c.number < _BEFORE)
    .where(_c.number < sa.func.coalesce(_OWN_NUMBER.correlate(None).scalar_subquery(), _BEFORE))
    .order_by(_c.number.desc())
    .limit(_ROWS_AT_ONCE)
)
_EARLIER_OF_SUBJECT = _EARLIER.where(_c.subject == sa.bindparam("subject"))


class Exchange(NamedTuple):
    """A user's turn, and what the chat said back."""

    number: int
    time: int
    user_id: str | None
    query: dict[str, Any]
    reply: str

    @property
    def turns(self) -> list[dict[str, str]]:
        return self.query["turns"] + [{"role": "agent", "text": self.reply}] * bool(self.reply)


class UnfilledTurns(NamedTuple):
    """Some turns with one intent, about the same items, whose answer had a blank with no fact."""

    intent: str
    about: dict[str, str]
    turns: int


@dataclass(frozen=True)
class Conversations:
    database: Database
    spec: Spec

    def before(
        self, speaker: Speaker, request_id: str, time: int, *, trial: bool = False
    ) -> Iterator[Exchange]:
        """The exchanges that a request goes on from, newest first, read as they are asked for.

        The request need not be logged yet. Staff's trials are conversations of their own.
        """
        pause, number = self.spec.serving.longest_pause, _AFTER_ALL
        chat = {"request_id": request_id, "trial": trial}
        if speaker.user:
            subject = subject_of(speaker.shop, speaker.user)
            for each in self._rows(_EARLIER_OF_SUBJECT, speaker, number, subject=subject, **chat):
                if time - each.time > pause:
                    break
                if each.user_id:  # anonymous rows have this subject too, if the two ids are equal
                    yield each
                    number, time = each.number, each.time
        for each in self._rows(_EARLIER, speaker, number, **chat):
            if each.user_id or time - each.time > pause:
                return
            yield each
            time = each.time

    def unfilled(self, shop_id: str, since: int) -> list[UnfilledTurns]:
        """By the label where there is one, and otherwise by the answer that was given."""
        intent = sa.func.coalesce(_c.label, _c.fix, _c.answer).label("intent")
        turns = (
            sa.select(intent, _c.query["about"].as_string().label("about"))
            .where(_IN_CHAT, _c.time >= since, _c.query["missing"].as_string().is_not(None))
            .subquery()
        )
        counted = sa.select(*turns.c, sa.func.count()).group_by(*turns.c)
        rows = self.database.rows(counted, model=self.spec.name, shop_id=shop_id, trial=False)
        return [UnfilledTurns(name, json.loads(about), count) for name, about, count in rows]

    def _rows(
        self, query: sa.Executable, speaker: Speaker, before: int, **values: Any
    ) -> Iterator[Exchange]:
        shop, _, conversation = speaker
        values |= {"model": self.spec.name, "shop_id": shop, "conversation_id": conversation}
        while True:
            rows = self.database.rows(query, before=before, **values)
            for number, time, subject, body, reply in rows:
                user = speaker_of(shop, subject, conversation, "user_id" in body).user
                yield Exchange(number, time, user, body, reply)
            if len(rows) < _ROWS_AT_ONCE:
                return
            before = rows[-1].number
