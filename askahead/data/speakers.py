"""Finds out who is behind some rows, and which rows hold a given text."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Ids = tuple[str | None, str | None, str | None]
"""A row's shop, user and conversation."""


def distinct_ids(columns: Sequence[pa.Array]) -> tuple[list[Ids], NDArray[np.intp]]:
    """The distinct ids in three columns, and the position of each row's among them."""
    parts = [pc.cast(column, pa.string()).dictionary_encode() for column in columns]
    positions = np.zeros(len(columns[0]), np.intp)
    for part in parts:
        combined = positions * (len(part.dictionary) + 1) + part.indices.fill_null(-1).to_numpy()
        _, first, positions = np.unique(combined, return_index=True, return_inverse=True)
    return list(zip(*(part.take(first).to_pylist() for part in parts), strict=True)), positions


class Said(NamedTuple):
    """One column of what people said or did: `values[codes[i]]` is from `speakers[i]`."""

    values: pa.Array
    codes: NDArray[np.int32]
    speakers: NDArray[np.intp]

    @classmethod
    def of(cls, cells: pa.Array, speakers: NDArray[np.intp]) -> Self:
        coded = cells.fill_null("").dictionary_encode()
        return cls(pc.utf8_lower(coded.dictionary), coded.indices.to_numpy(), speakers)

    def only(self, is_wanted: NDArray[np.bool_]) -> "Said":
        """The part that is from the wanted speakers."""
        cells = is_wanted[self.speakers]
        used, codes = np.unique(self.codes[cells], return_inverse=True)
        return Said(self.values.take(used), codes.astype(np.int32), self.speakers[cells])


def who_said(text: str, columns: Iterable[Said]) -> NDArray[np.intp]:
    """The speakers of every cell that contains this text, in any letter case."""
    wanted, found = pc.utf8_lower(text).as_py(), [np.zeros(0, np.intp)]
    for values, codes, speakers in columns:
        if (matches := pc.match_substring(values, wanted).fill_null(False)).true_count:
            found.append(speakers[matches.to_numpy(zero_copy_only=False)[codes]])
    return np.unique(np.concatenate(found))
