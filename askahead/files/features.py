"""From the feature columns of users' files to a snapshot's features.

A value is tidied once, however many rows hold it, and an empty cell is never touched.
"""

import itertools
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from askahead.data import sql
from askahead.data.cell_text import Commas
from askahead.data.sparse_features import Cells, read_features, write_features
from askahead.files import cells, limits
from askahead.files.formats import explained
from askahead.files.sources import SourceFile

_CELLS_AT_ONCE = 2**25


@dataclass(frozen=True)
class FeatureColumns:
    """The feature columns of one file, before they are read."""

    file: SourceFile
    relation: str
    texts: Mapping[str, str]
    """SQL for each feature, by its key."""
    maybe_numbers: frozenset[str]
    first_row_order: int
    continental: bool


@dataclass(frozen=True)
class Block:
    """The features of some consecutive rows of a file, or of the server's log."""

    first_row_order: int
    features: dict[str, Cells]
    hashes: NDArray[np.uint64]
    """A hash of each row's features, by which repeated rows are found."""
    commas: Mapping[str, Commas] = field(default_factory=dict)
    """What a comma meant, in the features whose numbers had any."""


def read_blocks(db: sql.Connection, columns: FeatureColumns, scratch: Path) -> Iterator[Block]:
    with explained(columns.file):
        parts = list(_untidy_parts(db, columns, scratch))
        columns.file.check_unchanged()
    entries = [(key, each.values) for _, features in parts for key, each in features.items()]
    for key, untidy in entries:
        limits.check_values(untidy, key, columns.file.name)
    values, commas = cells.tidy_values(
        db, entries, columns.maybe_numbers, columns.file.name, columns.continental
    )
    tidy = iter(values)
    row_order = columns.first_row_order
    for rows, features in parts:
        hashes = np.zeros(rows, np.uint64)
        for key, each in features.items():
            texts, value_hashes = next(tidy)
            features[key] = each._replace(values=texts)
            hashes[each.rows] += value_hashes[each.codes]
        yield Block(row_order, features, hashes, commas)
        row_order += rows


def _untidy_parts(
    db: sql.Connection, columns: FeatureColumns, scratch: Path
) -> Iterator[tuple[int, dict[str, Cells]]]:
    query = db.sql(f"SELECT {', '.join(columns.texts.values())} FROM {columns.relation}")
    for batch in query.to_arrow_reader(_CELLS_AT_ONCE // len(columns.texts)):
        features = zip(columns.texts, map(Cells.of, batch.columns), strict=True)
        yield len(batch), on_disk(features, scratch)


def on_disk(features: Iterable[tuple[str, Cells]], scratch: Path) -> dict[str, Cells]:
    """The same features, mapped from a file so that they take no memory until they are used."""
    path = Path(tempfile.mkdtemp(dir=scratch), "block")
    write_features(path, features)
    return read_features(path)


def row_hashes(blocks: list[Block]) -> pa.Table:
    row_orders = [block.first_row_order + np.arange(len(block.hashes)) for block in blocks]
    return pa.table(
        {
            "row_order": np.concatenate([np.zeros(0, np.int64), *row_orders]),
            "features": np.concatenate([np.zeros(0, np.uint64), *(b.hashes for b in blocks)]),
        }
    )


def in_row_order(
    blocks: list[Block], keys: list[str], row_orders: NDArray[np.int64]
) -> Iterator[tuple[str, Cells]]:
    """Join the blocks into one column for each key. `row_orders` has one for each snapshot row."""
    by_order = np.argsort(row_orders).astype(np.int32)
    ordered = row_orders[by_order]

    def rows_of(block: Block) -> NDArray[np.int32]:
        """-1 for a row that the snapshot leaves out."""
        rows = np.full(len(block.hashes), -1, np.int32)
        inside = slice(*np.searchsorted(ordered, block.first_row_order + np.array([0, len(rows)])))
        rows[ordered[inside] - block.first_row_order] = by_order[inside]
        return rows

    snapshot_rows = list(map(rows_of, blocks))
    nothing = Cells(np.zeros(0, np.int32), np.zeros(0, np.int32), pa.array([], pa.string()))
    for key in keys:
        parts = [block.features.get(key, nothing) for block in blocks]
        merged = pa.concat_arrays([nothing.values, *(p.values for p in parts)]).dictionary_encode()
        code_of = merged.indices.fill_null(-1).to_numpy()
        firsts = itertools.accumulate((len(part.values) for part in parts), initial=0)
        rows = np.concatenate([nothing.rows, *map(np.take, snapshot_rows, (p.rows for p in parts))])
        shifted = (part.codes + first for part, first in zip(parts, firsts, strict=False))
        codes = code_of[np.concatenate([nothing.codes, *shifted])]
        kept = np.flatnonzero((rows >= 0) & (codes >= 0))
        kept = kept[np.argsort(rows[kept], kind="stable")]
        yield key, Cells(rows[kept], codes[kept], merged.dictionary)
