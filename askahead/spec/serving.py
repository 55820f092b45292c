"""The spec's `serving` section."""

from urllib.parse import parse_qs, urlsplit

from pydantic import Field, ValidationInfo, field_validator

from askahead.spec.settings import Settings, resolve

DEFAULT_FILE = "askahead.db"

_POSTGRESQL = ("postgres", "postgresql", "postgresql+psycopg")


class ServingSettings(Settings):
    database: str | None = Field(None, min_length=1)
    """A PostgreSQL URL with no password, or an SQLite file. By default one in the store."""
    learn: bool = True
    """Whether nights read the server's log beside the spec's data."""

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
        if url.port == 0:  # reading it refuses one that is no number
            raise ValueError("give the server's port")
        return location
