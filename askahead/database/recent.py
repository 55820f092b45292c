"""Requests that the review queue has not seen yet. Every query reads a bounded part of an index."""

import itertools
import random
from dataclasses import dataclass
from typing import Any, Self

import sqlalchemy as sa

from askahead.database.connection import Database
from askahead.database.conversations import Conversations
from askahead.database.log import LOGGED
from askahead.database.tables import HAS_FEEDBACK, requests
from askahead.records.review import EarlierTurn, Reason, ReviewItem, ReviewTurn
from askahead.records.traffic import LoggedRequest, speaker_of
from askahead.spec.base import Spec

_NEWEST = 2_000
_MOST_RETURNED = 200
_EXCHANGES_SHOWN = 10
_DOUBTFUL_BELOW = 0.6


@dataclass(frozen=True)
class RecentRequests:
    """A model's real requests after a time. Of a busy log, only the newest are looked at."""

    database: Database
    model: str
    since: int

    @classmethod
    def before_newest(cls, database: Database, model: str, span: int) -> Self:
        """Those within a span of time before the log's last request."""
        c = requests.c
        query = sa.select(c.time).where(c.model == model, ~c.trial).order_by(c.time.desc())
        newest = database.rows(query.limit(1))
        return cls(database, model, newest[0].time - span if newest else 0)

    def as_item(self, logged: LoggedRequest, reason: Reason, spec: Spec) -> ReviewItem:
        """A request's turn in its conversation. An earlier release may have logged it unmasked."""
        *earlier, last = logged.query["turns"]
        shop, conversation = logged.shop_id, logged.conversation_id
        speaker = speaker_of(shop, logged.subject, conversation, "user_id" in logged.query)
        if logged.reply is not None:  # the chat logs one exchange a row
            chats = Conversations(self.database, spec)
            exchanges = chats.before(speaker, logged.request_id, logged.time)
            shown = [*itertools.islice(exchanges, _EXCHANGES_SHOWN)]
            earlier = [turn for each in reversed(shown) for turn in each.turns]
        turn = ReviewTurn(
            text=last["text"],
            context=[EarlierTurn(each.get("role", "user"), each["text"]) for each in earlier],
            request_id=logged.request_id,
            time=logged.time,
            shop_id=shop,
            user_id=speaker.user,
            conversation_id=conversation,
        )
        return ReviewItem(
            turn=turn,
            reason=reason,
            label=logged.label,
            answer=logged.answer,
            version=logged.version,
        )

    def doubtful(self) -> list[LoggedRequest]:
        """Those with no label or fix that the model was unsure of, the least sure first."""
        c = requests.c
        wanted = (c.score < _DOUBTFUL_BELOW) & c.fix.is_(None) & c.label.is_(None)
        return self._among(self._newest(), wanted, c.score)

    def unhappy(self) -> list[LoggedRequest]:
        """Those whose user was not satisfied, or meant an intent that was not shown."""
        c = requests.c
        wanted = ~c.satisfied | (c.label_source == "user")
        return self._among(self._newest(HAS_FEEDBACK), wanted, c.time.desc())

    def labelled_otherwise(self, intents: list[str]) -> list[LoggedRequest]:
        """Those whose label is none of these intents."""
        c = requests.c
        wanted = c.label.is_not(None) & c.label.not_in(intents)
        return self._among(self._newest(HAS_FEEDBACK), wanted, c.time.desc())

    def drawn(
        self, share: float, draw: random.Random, most: int = _MOST_RETURNED
    ) -> list[LoggedRequest]:
        """A uniform sample of them all, in random order. Rows are drawn by their numbers."""
        c, ends = requests.c, list[Any]()
        for order in (c.time, c.time.desc()):
            ends += self.database.rows(self._numbers().order_by(order).limit(1))
        if len(ends) < 2:
            return []
        numbers = range(min(ends).number, max(ends).number + 1)
        count = min(int(share * len(numbers) + draw.random()), most)
        found = self._among(draw.sample(numbers, count), sa.true(), c.number, most)
        return draw.sample(found, len(found))

    def _numbers(self) -> sa.Select[Any]:
        c = requests.c
        return sa.select(c.number).where(c.model == self.model, c.time > self.since)

    def _newest(self, *conditions: sa.TextClause) -> sa.Select[Any]:
        among = self._numbers().where(*(sa.text(f"({each})") for each in conditions))
        return among.order_by(requests.c.time.desc()).limit(_NEWEST)

    def _among(
        self,
        numbers: Any,
        wanted: sa.ColumnElement[bool],
        order: sa.ColumnElement[Any],
        most: int = _MOST_RETURNED,
    ) -> list[LoggedRequest]:
        c = requests.c
        # The model is tested here, or SQLite would read all of its rows by an index on it.
        query = sa.select(c.model, *LOGGED).where(c.number.in_(numbers), ~c.trial, wanted)
        rows = self.database.rows(query.order_by(order).limit(most))
        return [LoggedRequest(*row[1:]) for row in rows if row.model == self.model]
