"""The parts of a request's and a reply's body that every task shares."""

import datetime as dt
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from askahead.common.timeutil import now

MAX_TEXT = 20_000
MAX_TOP_K = 100

_NO_NUL = r"^[^\x00]*$"  # PostgreSQL cannot store one
Name = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200, pattern=_NO_NUL)
]
Text = Annotated[str, StringConstraints(max_length=MAX_TEXT, pattern=_NO_NUL)]


class Body(BaseModel):
    """What a client sends. A misspelt field is refused, or it would be silently ignored."""

    model_config = ConfigDict(
        extra="forbid", use_attribute_docstrings=True, coerce_numbers_to_str=True
    )


class Query(Body):
    user_id: Name | None = None
    """Keeps a user in one arm of a canary."""
    conversation_id: Name | None = None
    """Serves for that where there is no `user_id`."""
    shop_id: Name | None = None
    """By default the key's."""
    top_k: int = Field(6, ge=1, le=MAX_TOP_K)

    @classmethod
    def warm_ups(cls) -> list[Self]:
        """Queries that any sound model can answer."""
        raise NotImplementedError

    def time(self, zone: dt.tzinfo) -> int:
        """When it is asked, in microseconds since 1970."""
        return now()


class Scored(BaseModel):
    intent: str
    score: float


class Reply(BaseModel):
    request_id: str
    version: str
    intents: list[Scored]
