"""What the server logs about the requests that it answers."""

from dataclasses import dataclass
from typing import Any, NamedTuple

BIASED_SOURCES = ("click", "user")
"""Labels whose very existence depends on what the live model showed."""
CLIENTS_ID = "id_at_the_client"
"""A column of served rows: the id under which the client's own log would have the row."""


@dataclass(frozen=True)
class LoggedRequest:
    """A request in the log."""

    request_id: str
    version: str
    time: int
    query: dict[str, Any]
    answer: str
    shown: list[str]
    """The intents that the user could click."""
    shop_id: str | None = None
    subject: str | None = None
    """Who is kept in one arm of a canary."""
    conversation_id: str | None = None
    experiment: str | None = None
    trial: bool = False
    """Staff trying the bot. Nothing is learned from it."""
    reply: str | None = None
    """What the chat said back. Only a chat's turn has one."""
    label: str | None = None
    label_source: str | None = None


class UserTotals(NamedTuple):
    """Some users who each have these totals."""

    requests: int
    clicks: int
    labelled: int
    right: int
    rated: int
    satisfied: int
    how_many: int
