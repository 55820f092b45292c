"""The errors of a database that cannot be used."""

from typing import Self

from askahead.errors import Refusal


class DatabaseTrouble(Refusal):
    """The database cannot be reached or written to."""

    @classmethod
    def of(cls, name: str, cause: object) -> Self:
        reason = " ".join(str(cause).split())
        return cls(f"The database {name} cannot be used: {reason}. Check `serving.database`.")

    @classmethod
    def of_moved(cls, name: str) -> Self:
        return cls(
            f"The database {name}, or its journal, was deleted or replaced while the server ran. "
            "Move it back, or restart the server."
        )


class DatabaseBusy(DatabaseTrouble):
    """Another connection holds SQLite's lock."""
