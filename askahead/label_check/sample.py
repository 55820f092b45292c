"""A sample of each day's labelled rows, in the form that the label check measures."""

import datetime as dt
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from askahead.data.snapshot import Rows, Table
from askahead.data.values import Instances

NEW_INTENTS = "(new intents)"


@dataclass(frozen=True)
class Sample:
    """Some labelled rows."""

    intents: list[str]
    labels: NDArray[np.int32]
    """Each row's position in `intents`."""
    inputs: sparse.csr_array
    """Which inputs each row has. There is a column for each feature value, word and so on."""
    groups: NDArray[np.int64]
    """The rows of one group, such as a conversation, are not independent."""
    columns: NDArray[np.int64]
    """For each input, the number of the column, such as a feature, that it is a value of."""

    @classmethod
    def of(cls, table: Table, rows: Rows, inputs: Iterable[Instances]) -> Self:
        coded = table.column("intent", rows).dictionary_encode()
        holders, codes, widths = [rows[:0]], [rows[:0]], list[int]()
        for found in inputs:
            holders.append(found.rows)
            codes.append(found.codes + sum(widths))
            widths.append(len(found.names))
        cells = np.concatenate(holders), np.concatenate(codes)
        ones = np.ones(len(cells[0]), np.float32)
        return cls(
            intents=coded.dictionary.tolist(),
            labels=coded.indices.to_numpy(),
            inputs=sparse.csr_array((ones, cells), (len(rows), sum(widths))).sign(),
            groups=table.group_ids[rows],
            columns=np.repeat(np.arange(len(widths)), widths),
        )

    @classmethod
    def pooled(cls, samples: Sequence[Self]) -> Self:
        return replace(
            samples[0],
            labels=np.concatenate([each.labels for each in samples]),
            inputs=sparse.vstack([each.inputs for each in samples], format="csr"),
            groups=np.concatenate([each.groups for each in samples]),
        )

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: NDArray[np.bool_] | NDArray[np.intp]) -> Self:
        return replace(
            self, labels=self.labels[rows], inputs=self.inputs[rows], groups=self.groups[rows]
        )

    def with_new_intents_as_one(self, elsewhere: NDArray[np.int64]) -> Self:
        """Give one label to all the intents of which `elsewhere` counts no row."""
        labels = np.where(elsewhere[self.labels] > 0, self.labels, len(self.intents))
        return replace(self, intents=[*self.intents, NEW_INTENTS], labels=labels)

    @cached_property
    def counts(self) -> NDArray[np.int64]:
        """The number of rows of each intent."""
        return np.bincount(self.labels, minlength=len(self.intents))

    @cached_property
    def input_counts(self) -> NDArray[np.int64]:
        """The number of rows that have each input."""
        return np.bincount(self.inputs.indices, minlength=len(self.columns))

    @cached_property
    def group_count(self) -> int:
        return len(np.unique(self.groups))


Days = dict[dt.date, Sample]
