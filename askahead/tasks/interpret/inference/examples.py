"""The vectors of labelled turns, as a bundle and a memory store them. No text is stored."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import feather

from askahead.tasks.interpret.inference.neighbours import Vectors, unit
from askahead.tasks.interpret.inputs.conversations import Conversation

EXAMPLES_FILE = "examples.arrow"
MOST_PER_INTENT = 500
MADE_UP = 0
"""The key of an example that no row holds, such as an intent's name."""
SPEAKER_COLUMNS = ("shop", "user", "conversation")

_SCHEMA = pa.schema(
    {"key": pa.int64(), "intent": pa.string(), "day": pa.date32()}
    | dict.fromkeys(("is_added", "is_written"), pa.bool_())
    | dict.fromkeys(SPEAKER_COLUMNS, pa.string())
)


@dataclass(frozen=True)
class Examples:
    """A table with a row for each distinct turn.

    A bundle has only `key`, `intent` and `vector`. A memory also says which examples were added
    after the gate, and on which day, which were written for a list and not logged, and the digests
    of every speaker's ids.
    """

    table: pa.Table

    @classmethod
    def of(cls, vectors: Vectors, **columns: object) -> Self:
        table = pa.table(
            {each.name: columns.get(each.name, [None] * len(vectors)) for each in _SCHEMA}, _SCHEMA
        )
        cells = pa.array(vectors.astype(np.float16).ravel())
        return cls(
            table.append_column(
                "vector", pa.FixedSizeListArray.from_arrays(cells, vectors.shape[1])
            )
        )

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls(feather.read_table(path, memory_map=False))

    def save(self, path: Path) -> None:
        feather.write_feather(self.table, path, compression="uncompressed")

    def __len__(self) -> int:
        return len(self.table)

    def __add__(self, other: Self) -> Self:
        return type(self)(pa.concat_tables([self.table, other.table]))

    def only(self, wanted: NDArray[np.bool_]) -> Self:
        return type(self)(self.table.filter(wanted))

    def labelled(self, intents: list[str]) -> Self:
        at = self.table.schema.get_field_index("intent")
        return type(self)(self.table.set_column(at, "intent", pa.array(intents, pa.string())))

    @property
    def keys(self) -> NDArray[np.int64]:
        return self.table["key"].to_numpy()

    @property
    def intents(self) -> list[str]:
        return self.table["intent"].to_pylist()

    @property
    def is_added(self) -> NDArray[np.bool_]:
        return self.table["is_added"].fill_null(False).to_numpy()

    @property
    def written(self) -> dict[int, str]:
        """The intent of each example that someone wrote, by its key."""
        rows = self.table.select(["key", "intent"]).filter(self.table["is_written"])
        return dict(zip(rows["key"].to_pylist(), rows["intent"].to_pylist(), strict=True))

    @property
    def days(self) -> NDArray[np.datetime64]:
        return self.table["day"].to_numpy()

    @property
    def vectors(self) -> Vectors:
        column = self.table["vector"].combine_chunks()
        cells = column.flatten().to_numpy().astype(np.float32)
        return unit(cells.reshape(-1, column.type.list_size))


def keys_of(conversation: Conversation) -> Iterator[int]:
    """A hash for each turn, of what was said up to it. Letter case and spacing do not count."""
    said = hashlib.blake2b(digest_size=8)
    for turn in conversation:
        said.update(
            f"{turn.by_user}{' '.join(turn.text.casefold().split())}\n".encode(errors="replace")
        )
        yield int.from_bytes(said.digest(), signed=True)
