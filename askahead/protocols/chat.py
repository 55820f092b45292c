"""The body of a request about a conversation."""

from typing import Literal, Self

from pydantic import Field, field_validator

from askahead.common.masking import Masker
from askahead.protocols.queries import MAX_TEXT, Body, Query, Reply, Text

MAX_TURNS = 1_000


class Spoken(Body):
    """One turn of a conversation."""

    role: Literal["user", "agent"] = "user"
    """Who wrote the turn: the `user`, or an `agent` (a person or the bot)."""
    text: Text
    """The text of the turn."""


class ChatQuery(Query):
    """A query that holds a conversation. A model that accepts one can also serve /v1/chat."""

    turns: list[Spoken] = Field(min_length=1, max_length=MAX_TURNS)
    """The conversation's turns, oldest first. The last must be the user's, and is the one that
    is interpreted."""

    @field_validator("turns")
    @classmethod
    def _ends_with_the_user(cls, turns: list[Spoken]) -> list[Spoken]:
        if turns[-1].role != "user":
            raise ValueError("the last turn must be the user's")
        return turns

    def masked(self, masker: Masker) -> Self:
        turns = [t.model_copy(update={"text": turn_text(t.text, masker)}) for t in self.turns]
        return self.model_copy(update={"turns": turns})

    @classmethod
    def warm_ups(cls) -> list[Self]:
        turn, answer = Spoken(text="where is my order"), Spoken(role="agent", text="one moment")
        return [cls(turns=[turn]), cls(turns=[turn, answer] * 20 + [turn])]


class Interpretation(Reply):
    """The reply to a `ChatQuery`."""

    turns_read: int = Field(exclude=True)
    """How many of the last turns the model read. It will never read an earlier one again, so the
    chat need not fetch those."""


def turn_text(sent: str, masker: Masker) -> str:
    """A turn as it is logged, and as the model reads it both in the server and in a night."""
    return masker.text(sent)[:MAX_TEXT].strip()
