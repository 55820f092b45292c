"""The body of a request about a conversation."""

from typing import Literal, Self

from pydantic import Field, field_validator

from askahead.protocols.queries import Body, Query, Text

MAX_TURNS = 1_000


class Spoken(Body):
    role: Literal["user", "agent"] = "user"
    text: Text


class ChatQuery(Query):
    """A conversation. A model that takes one can also drive the chat."""

    turns: list[Spoken] = Field(min_length=1, max_length=MAX_TURNS)
    """Oldest first. The last is the user's, and is the one that is interpreted."""

    @field_validator("turns")
    @classmethod
    def _ends_with_the_user(cls, turns: list[Spoken]) -> list[Spoken]:
        if turns[-1].role != "user":
            raise ValueError("the last turn must be the user's")
        return turns

    @classmethod
    def warm_ups(cls) -> list[Self]:
        turn, answer = Spoken(text="where is my order"), Spoken(role="agent", text="one moment")
        return [cls(turns=[turn]), cls(turns=[turn, answer] * 20 + [turn])]
