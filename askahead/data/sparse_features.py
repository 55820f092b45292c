"""Sparse storage for a table's features, in a file of their own that omits the empty cells.

Most of 600 columns are empty in any one row, so this costs a twentieth of a wide table.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

_SCHEMA = pa.schema(
    {
        "key": pa.string(),
        "rows": pa.large_list(pa.int32()),
        "codes": pa.large_list(pa.int32()),
        "values": pa.large_list(pa.string()),
    }
)


class Cells(NamedTuple):
    """The filled cells of one feature. Row `rows[i]` holds `values[codes[i]]`; `rows` is sorted."""

    rows: NDArray[np.int32]
    codes: NDArray[np.int32]
    values: pa.Array

    @classmethod
    def of(cls, column: pa.Array) -> "Cells":
        """Keep the cells of a column that are not empty."""
        rows = pc.indices_nonzero(column.is_valid())
        coded = column.take(rows).dictionary_encode()
        values = coded.dictionary.cast(pa.string())
        return cls(rows.cast(pa.int32()).to_numpy(), coded.indices.to_numpy(), values)

    def at(self, rows: NDArray[np.int64]) -> pa.Array:
        """Return the feature as a dense column for these rows, which must be sorted."""
        codes = np.full(len(rows), -1, np.int32)
        if len(rows):
            inside = slice(*np.searchsorted(self.rows, [rows[0], rows[-1] + 1]))
            positions = np.searchsorted(rows, self.rows[inside])
            wanted = rows[positions] == self.rows[inside]
            codes[positions[wanted]] = self.codes[inside][wanted]
        return self.values.take(pa.array(codes, mask=codes < 0))


def write_features(path: Path, features: Iterable[tuple[str, Cells]]) -> None:
    with pa.ipc.new_file(str(path), _SCHEMA) as file:
        for key, cells in features:
            lists = (pa.LargeListArray.from_arrays([0, len(part)], part) for part in cells)
            file.write_batch(pa.record_batch([pa.array([key]), *lists], schema=_SCHEMA))


def read_features(path: Path) -> dict[str, Cells]:
    """Memory-map the features in a file, so that only the parts that are used are read."""
    if not path.exists():
        return {}
    file = pa.ipc.open_file(pa.memory_map(str(path)))
    found = {}
    for batch in map(file.get_batch, range(file.num_record_batches)):
        key, rows, codes, values = batch.columns
        found[key[0].as_py()] = Cells(
            rows.values.to_numpy(), codes.values.to_numpy(), values.values
        )
    return found
