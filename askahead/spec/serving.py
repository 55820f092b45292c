"""The spec's `serving` section."""

from urllib.parse import parse_qs, urlsplit

from pydantic import Field, ValidationInfo, field_validator

from askahead.spec.settings import Settings, resolve

DEFAULT_FILE = "askahead.db"

_POSTGRESQL = ("postgres", "postgresql", "postgresql+psycopg")


class ServingSettings(Settings):
    database: str | None = Field(None, min_length=1)
    """The server's database: a PostgreSQL URL without a password, or the path of an SQLite file.
    null means `askahead.db` in the store, or next to the spec if the store is a bucket."""
    learn: bool = True
    """Whether nights also read the server's log of requests and feedback, in addition to the
    tables under `data`."""
    conversation_minutes: float = Field(60, gt=0, le=525_600)
    """How long a conversation of `/v1/chat` may pause. After a longer pause, the same id starts a
    new one, which knows nothing of the earlier turns, product or order."""

    @property
    def longest_pause(self) -> int:
        """`conversation_minutes` in microseconds."""
        return round(self.conversation_minutes * 60e6)

    @field_validator("database")
    @classmethod
    def _url_or_path(cls, location: str | None, info: ValidationInfo) -> str | None:
        if location is None or "://" not in (location := location.removeprefix("sqlite:///")):
            return location and resolve(location, info)
        url = urlsplit(location)
        if url.scheme not in _POSTGRESQL:
            raise ValueError("use a postgresql:// URL, or the path of an SQLite file")
        if url.password or "password" in parse_qs(url.query):  # every run keeps a copy of the spec
            raise ValueError("leave the password out, and put it in PGPASSWORD or ~/.pgpass")
        if url.port == 0:  # reading .port also raises ValueError if it is not a number
            raise ValueError("give the server's port")
        return location
