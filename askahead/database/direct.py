"""Runs the statements of every request on the driver itself, at a tenth of SQLAlchemy's cost."""

import sqlite3
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from itertools import chain
from typing import Any

import sqlalchemy as sa

from askahead.database.trouble import DatabaseBusy, DatabaseTrouble

_MOST_IDLE = 5  # the others go back to the engine's pool, where threads may be waiting for them


class DirectStatements:
    """Each statement commits by itself, so SQLite's lock is never held while Python runs.

    Values go in and come out as the driver has them: JSON as text, and in SQLite a boolean as 0
    or 1.
    """

    def __init__(self, engine: sa.Engine, name: str, check: Callable[[], None]) -> None:
        """`check` is called before a connection is opened, and may refuse that."""
        self.engine, self._name, self._check = engine, name, check
        self._driver: Any = engine.dialect.loaded_dbapi
        self._is_sqlite = engine.dialect.name == "sqlite"
        dialect: Any = type(engine.dialect)
        self._dialect = dialect(paramstyle="named" if self._is_sqlite else "pyformat")
        self._compiled: dict[sa.Select[*tuple[Any, ...]], tuple[str, Mapping[str, Any]]] = {}
        self._idle = deque[sa.PoolProxiedConnection]()

    def rows(self, query: sa.Select[*tuple[Any, ...]], **values: Any) -> list[Any]:
        """The rows of a query, as tuples. It is compiled once, so it must be a constant."""
        if query not in self._compiled:
            compiled = query.compile(dialect=self._dialect)
            self._compiled[query] = compiled.string, compiled.params
        text, constants = self._compiled[query]
        return self._run(text, {**constants, **values})[0]

    def insert_new(self, table: str, columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> int:
        """Insert the rows whose keys are new, and return how many those were."""
        marks = f"({','.join(['?' if self._is_sqlite else '%s'] * len(columns))})"
        values = ",".join([marks] * len(rows))
        text = f"INSERT INTO {table} ({','.join(columns)}) VALUES {values} ON CONFLICT DO NOTHING"
        return self._run(text, [*chain.from_iterable(rows)])[1]

    def close(self) -> None:
        while connection := self._take_idle():
            connection.close()
        self.engine.dispose()

    def _run(self, text: str, values: Any) -> tuple[list[Any], int]:
        while True:
            connection = idle = self._take_idle()
            try:
                connection = idle or self._connect()
                driver: Any = connection.dbapi_connection
                cursor = driver.execute(text, values)
                return cursor.fetchall() if cursor.description else [], cursor.rowcount
            except (self._driver.DataError, self._driver.IntegrityError) as error:
                raise ValueError(f"{self._name} refuses a value: {type(error).__name__}") from None
            except (self._driver.Error, sa.exc.TimeoutError) as error:
                if _is_busy(error):
                    raise DatabaseBusy.of(self._name, error) from error
                if connection:
                    connection.invalidate()
                if not idle:  # an idle connection may just have outlived a restart of the database
                    raise DatabaseTrouble.of(self._name, error) from error
            finally:
                if connection and connection.is_valid:
                    self._give_back(connection)

    def _give_back(self, connection: sa.PoolProxiedConnection) -> None:
        if len(self._idle) < _MOST_IDLE:
            self._idle.append(connection)
        else:
            connection.close()

    def _take_idle(self) -> sa.PoolProxiedConnection | None:
        try:
            return self._idle.pop()
        except IndexError:
            return None

    def _connect(self) -> sa.PoolProxiedConnection:
        self._check()
        return self.engine.raw_connection()


def _is_busy(error: Exception) -> bool:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY
