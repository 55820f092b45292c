"""Creates SQLAlchemy's engines for SQLite and PostgreSQL."""

import math
import sqlite3
from typing import Any

import sqlalchemy as sa

from askahead.common.document import as_json

_MOST_SECONDS_TO_CONNECT = 10
_JOURNAL_PAGES = 5_000  # replies wait for a checkpoint, so fewer than one in 100 should meet one


def is_file(location: str) -> bool:
    """Whether a location is the path of an SQLite file, and not a PostgreSQL URL."""
    return "://" not in location


def name_of(location: str) -> str:
    """The database's name in messages. It never holds a password."""
    if is_file(location):
        return location
    url = sa.make_url(location)
    return f"{url.database} on {url.host or 'this machine'}"


def create_engine(location: str, patience: float, **options: Any) -> sa.Engine:
    """`patience` is how many seconds to wait for SQLite's lock, or for PostgreSQL to accept."""
    options |= {"hide_parameters": True, "json_serializer": as_json}
    if not is_file(location):
        url = sa.make_url(location).set(drivername="postgresql+psycopg")
        waiting = {"connect_timeout": min(math.ceil(patience), _MOST_SECONDS_TO_CONNECT)}
        return sa.create_engine(url, pool_pre_ping=True, connect_args=waiting, **options)
    url = sa.URL.create("sqlite", database=location)
    engine = sa.create_engine(url, max_overflow=-1, connect_args={"timeout": patience}, **options)

    @sa.event.listens_for(engine, "first_connect")
    def enable_wal(connection: sqlite3.Connection, _: object) -> None:
        connection.execute("PRAGMA journal_mode = WAL")  # readers need not wait for a writer

    @sa.event.listens_for(engine, "connect")
    def set_defaults(connection: sqlite3.Connection, _: object) -> None:
        connection.execute("PRAGMA secure_delete = ON")
        connection.execute("PRAGMA synchronous = NORMAL")
        connection.execute(f"PRAGMA wal_autocheckpoint = {_JOURNAL_PAGES}")

    return engine
