"""Opens the database that a spec names, and brings its tables up to date."""

import sqlite3
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from filelock import FileLock
from sqlalchemy.dialects import postgresql, sqlite

from askahead.common.document import as_json
from askahead.errors import Refusal
from askahead.storage.permissions import make_file, make_folder

_MIGRATION_LOCK = 0x61736B  # the id of a PostgreSQL advisory lock; any fixed number will do
_SQLITE_TIMEOUT_SECONDS = 30
_ALEMBIC_LOCK = threading.Lock()  # Alembic keeps its state in globals


class DatabaseTrouble(Refusal):
    """The database cannot be reached or written to."""


class Database:
    """A connection pool to a database whose tables are migrated to the current schema."""

    def __init__(self, location: str) -> None:
        """`location` is a PostgreSQL URL, or the path of an SQLite file."""
        self._is_sqlite = "://" not in location
        if self._is_sqlite:
            self.name, self._engine = location, _sqlite_engine(Path(location))
        else:
            url = sa.make_url(location).set(drivername="postgresql+psycopg")
            self.name = f"{url.database} on {url.host or 'this machine'}"
            self._engine = sa.create_engine(
                url,
                pool_pre_ping=True,
                hide_parameters=True,
                json_serializer=as_json,
                connect_args={"connect_timeout": 10},
            )
        try:
            self._migrate(_sqlite_lock(Path(location)) if self._is_sqlite else nullcontext())
        except OSError as error:
            raise self._error(error.strerror) from error

    @contextmanager
    def transaction(self, *, flushed: bool = True) -> Iterator[sa.Connection]:
        """Open a transaction.

        A commit always survives a killed process. With `flushed`, it also survives a power cut.
        """
        try:
            with self._engine.begin() as connection:
                if self._is_sqlite and connection.info.get("flushed") != flushed:
                    mode = "FULL" if flushed else "NORMAL"
                    connection.exec_driver_sql(f"PRAGMA synchronous = {mode}")
                    connection.info["flushed"] = flushed
                yield connection
        except (sa.exc.DBAPIError, sa.exc.TimeoutError) as error:
            raise self._error(getattr(error, "orig", error)) from error

    def rows(self, query: sa.Executable, **values: Any) -> Sequence[Any]:
        """Run a query and return all of its rows."""
        with self.transaction(flushed=False) as connection:
            return connection.execute(query, values).all()

    def insert(self, table: sa.Table) -> sqlite.Insert | postgresql.Insert:
        """An INSERT that can be told what to do on a conflict."""
        return (sqlite.insert if self._is_sqlite else postgresql.insert)(table)

    def upsert(self, table: sa.Table, rows: Sequence[Mapping[str, Any]]) -> None:
        """Insert or replace rows by primary key, in one transaction."""
        insert = self.insert(table)
        changes = {c.name: insert.excluded[c.name] for c in table.columns if not c.primary_key}
        upsert = insert.on_conflict_do_update(index_elements=list(table.primary_key), set_=changes)
        with self.transaction() as connection:
            connection.execute(upsert, rows)

    def close(self) -> None:
        self._engine.dispose()

    def _error(self, cause: object) -> DatabaseTrouble:
        reason = " ".join(str(cause).split())
        return DatabaseTrouble(
            f"The database {self.name} cannot be used: {reason}. Check `serving.database`."
        )

    def _migrate(self, lock: AbstractContextManager[object]) -> None:
        config = Config()
        scripts = str(Path(__file__).with_name("migrations"))
        config.set_main_option("script_location", scripts.replace("%", "%%"))
        # When several processes start together, one migrates while the others wait.
        with _ALEMBIC_LOCK, lock, self.transaction() as connection:
            if self._is_sqlite:
                connection.exec_driver_sql("BEGIN IMMEDIATE")  # or each table would commit alone
            else:
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
            config.attributes["connection"] = connection
            try:
                command.upgrade(config, "head")
            except CommandError as error:
                raise Refusal(
                    f"The database {self.name} is from a later askahead ({error}). Upgrade it."
                ) from error


def _sqlite_lock(path: Path) -> FileLock:
    """Create the file, closed to other users. Its lock and journals take its permissions."""
    file = path.resolve()
    make_folder(file.parent, top=file.parent)
    with _ALEMBIC_LOCK:  # closing a file drops the locks that other threads hold on it
        return FileLock(f"{path}.lock", mode=make_file(file, inherits=False))


def _sqlite_engine(path: Path) -> sa.Engine:
    engine = sa.create_engine(
        sa.URL.create("sqlite", database=str(path)),
        hide_parameters=True,
        json_serializer=as_json,
        max_overflow=-1,
        connect_args={"timeout": _SQLITE_TIMEOUT_SECONDS},
    )

    @sa.event.listens_for(engine, "first_connect")
    def enable_wal(connection: sqlite3.Connection, _: object) -> None:
        connection.execute("PRAGMA journal_mode = WAL")  # readers need not wait for a writer

    return engine
