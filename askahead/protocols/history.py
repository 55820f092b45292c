"""How the server completes a query with what its user did before."""

from collections.abc import Container
from typing import Any, Protocol

from askahead.protocols.queries import History
from askahead.records.traffic import LoggedItem, User


class UserActivity(Protocol):
    """What the database has of a user: the last `most` items between two times, oldest first."""

    def events(self, user: User, first: int, last: int, most: int) -> list[LoggedItem]: ...

    def labels(self, user: User, first: int, last: int, most: int) -> list[LoggedItem]: ...


class HistoryLookup(Protocol):
    """The users' histories in one memory, loaded for the server."""

    def find(
        self,
        query: Any,
        user: User,
        received: int,
        activity: UserActivity,
        intents: Container[str],
        *,
        for_operator: bool,
    ) -> History:
        """The history that a query has left out, for `Query.with_history`.

        A label counts only if it is among the model's `intents`, or the memory knows it.
        """
