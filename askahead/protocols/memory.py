"""The part of a task that keeps what a model remembers, as opposed to what it has learned."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple, Protocol

from askahead.data.snapshot import Rows, Snapshot, Table
from askahead.errors import Refusal
from askahead.protocols.history import HistoryLookup
from askahead.records.forgotten import Forgotten
from askahead.records.memory import DaysSetAside


class HeldBack(Refusal):
    """The new memory would do harm, so the one before it stays. The night goes on."""


class MemoryInputs(NamedTuple):
    snapshot: Snapshot
    """The checked rows."""
    bundles: Mapping[str, Path]
    """The files of each version that takes traffic, or that waits to. The live one is first."""
    set_aside: DaysSetAside
    salt: str
    """A user's id must be stored as its `id_digest` under this salt, by which `erase` finds it."""
    previous: Path | None = None
    """The memory that this one replaces, if `is_read_by_scorers`."""


class Memory(Protocol):
    """Writes and edits a memory, which is a folder of files. Responders read it."""

    is_read_by_scorers: bool = False
    """Whether scorers read it too. Otherwise they work out what it held from the snapshot."""

    def write(self, inputs: MemoryInputs, folder: Path) -> str:
        """Write the memory as of the end of the snapshot's date. Return a summary of one line."""

    def erase(self, folder: Path, forgotten: Forgotten) -> bool:
        """Remove what is stored under forgotten people's ids. Return whether there was any."""

    def covers(self, folder: Path, bundle: Path) -> bool:
        """Whether a memory has all that this version would read from one."""
        return True

    def has_labels_of(self, folder: Path, bundle: Path, table: Table, rows: Rows) -> Rows:
        """Return those of the rows whose own label the version would be scored with."""
        return rows[:0]

    def hold_out(self, folder: Path, table: Table, rows: Rows) -> None:
        """Edit a copy, for a scorer, so that it has nothing from these rows or from later ones."""
        return

    def load_history(self, folder: Path | None) -> HistoryLookup | None:
        """Load the users' histories for the server, if the task's queries have any."""
        return None
