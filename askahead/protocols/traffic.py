"""The part of a task that turns the server's log into rows of its table of examples."""

from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, NamedTuple, Protocol

import pyarrow as pa

from askahead.data.cell_text import CellStyle
from askahead.data.sparse_features import Cells

if TYPE_CHECKING:
    from askahead.data.sql import Connection


class LoggedRows(NamedTuple):
    rows: pa.Table
    """The table's columns, and three more. `label_by_operator` is as in the log. `asker` is the
    user or conversation that a row comes from. `sent` is any text that the task needs later."""
    features: dict[str, Cells]


class Traffic(Protocol):
    @property
    def built_in_intents(self) -> tuple[str, ...]:
        """The labels that every model of this task knows."""

    def rows(
        self, batches: Iterable[pa.Table], styles: Mapping[str, CellStyle]
    ) -> Iterator[LoggedRows]:
        """Turn batches from `Log.traffic` into masked rows, in which each example stands once."""

    def twins(self, db: "Connection", own: str, logged: str) -> pa.Table:
        """Find the rows that two views both hold: the spec's own table, and the log's rows.

        Returns the `row_order` of each row to be `dropped`, beside that of the row that is `kept`
        in its place, if there is one.
        """
