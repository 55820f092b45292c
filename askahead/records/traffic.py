"""What the server logs about the requests that it answers."""

import hashlib
import json
from dataclasses import dataclass
from typing import Any, NamedTuple

from askahead.records.forgotten import NO_SHOP, Speaker

BIASED_SOURCES = ("click", "user")
"""The sources whose labels depend on what the live model showed, and so favour it."""
LOOKED_UP = "looked_up"
"""The key under which a logged body holds the history that the server added to it."""


class User(NamedTuple):
    """A person. The same id in two shops is two people."""

    shop_id: str | None
    user_id: str


class LoggedItem(NamedTuple):
    """A posted event, or the label of a logged request."""

    tag: int
    """Tells it from the user's other items, so that a memory can say which of them it holds."""
    time: int
    name: str
    source: str | None = None


@dataclass(frozen=True)
class LoggedRequest:
    """One request in the server's log, with the feedback on it."""

    request_id: str
    """Unique in the database: random, or the `request_key` of the client's own id."""
    version: str
    time: int
    """When it was asked, in microseconds since 1970. It is never later than its arrival."""
    query: dict[str, Any]
    """The body, with private data masked."""
    answer: str
    shown: list[str]
    """The intents that the user could click."""
    shop_id: str | None = None
    subject: str | None = None
    """The user, or else the conversation, with its shop. A canary keeps each in one arm."""
    conversation_id: str | None = None
    experiment: str | None = None
    trial: bool = False
    """Whether staff were trying the bot. Nothing is learned from such a request."""
    reply: str | None = None
    """What the chat said back. Only a request to the chat has one."""
    label: str | None = None
    label_source: str | None = None
    label_by_operator: bool | None = None
    """Whether the label came from a caller who may act for every shop."""
    client_id: str | None = None
    """The `request_id` that the client sent, if it sent one."""
    body_digest: str | None = None
    """Tells a retry under `client_id` from another request."""
    score: float | None = None
    """The probability that the model gave `answer`."""
    fix: str | None = None
    """The intent that a reviewer's label put in place of `answer`, which stays the model's own."""

    @property
    def public_id(self) -> str:
        """The id by which the client knows the request."""
        return self.client_id or self.request_id


def subject_of(shop_id: str | None, who: str) -> str:
    return f"{shop_id or ''}/{who}"


def speaker_of(
    shop_id: str | None, subject: str | None, conversation_id: str | None, has_user: bool
) -> Speaker:
    """Who is behind a logged request. `has_user` says whether its body names a user."""
    who = (subject or "").removeprefix(subject_of(shop_id, "")) or None
    user = who if has_user or who != conversation_id else None
    return Speaker(shop_id or NO_SHOP, user, conversation_id)


def request_key(model: str, shop_id: str | None, client_id: str) -> str:
    """The identity of a request that its client has named. Shops and models may reuse a name."""
    return digest_of([model, shop_id, client_id])


def digest_of(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]


class UserTotals(NamedTuple):
    """Some users who each have these totals."""

    requests: int
    clicks: int
    labelled: int
    right: int
    rated: int
    satisfied: int
    how_many: int
