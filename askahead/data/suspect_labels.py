"""Takes the labels of suspect days out of a snapshot, so that no later step can read them."""

import datetime as dt
from collections.abc import Collection
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from askahead.data.labels import is_review
from askahead.data.snapshot import Table

SUSPECT_COLUMN = "suspect_intent"
"""Holds the labels that were set aside, to tell whether the live model learned those very ones."""


def set_labels_aside(path: Path, days: Collection[dt.date]) -> None:
    """Rewrite a snapshot's table without these days' labels. Those given in a review stay."""
    table = Table(path)
    is_suspect = np.isin(table.days, np.array([*days], "M8[D]")) & ~is_review(table)
    if not is_suspect.any():
        return
    rewritten, file = path.with_suffix(".checked"), pq.ParquetFile(path)
    label, done = pa.field("intent", file.schema_arrow.field("intent").type), 0
    at, aside = file.schema_arrow.get_field_index("intent"), label.with_name(SUSPECT_COLUMN)
    with pq.ParquetWriter(rewritten, file.schema_arrow.set(at, label).append(aside)) as out:
        for rows in map(file.read_row_group, range(file.num_row_groups)):
            mask, labels = is_suspect[done : done + len(rows)], rows["intent"]
            rows = rows.set_column(at, label, pc.if_else(mask, None, labels))
            out.write_table(rows.append_column(aside, pc.if_else(mask, labels, None)))
            done += len(rows)
    rewritten.replace(path)
