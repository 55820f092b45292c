"""Counts what reviewers have taught that the live model's weights lack."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np

from askahead.common.wording import counted, quoted
from askahead.data.intent_tree import UNK
from askahead.data.snapshot import Table
from askahead.data.trained_rows import TrainedRows
from askahead.errors import some_of


class Reviews(NamedTuple):
    new_intents: tuple[str, ...]
    new_labels: int
    """The number of examples that were added since the live model was trained."""

    @classmethod
    def of(cls, table: Table, live: TrainedRows, live_intents: Iterable[str]) -> Self:
        is_given = table.is_reviewed & table.labelled
        named = {*table.column("intent", np.flatnonzero(is_given)).tolist()} - {*live_intents, UNK}
        return cls(tuple(sorted(named)), int(is_given[live.added(table)].sum()))

    def __str__(self) -> str:
        if not self.new_intents:
            return f"Reviewers added {counted(self.new_labels, 'example')}."
        which = "new intents" if self.new_intents[1:] else "a new intent"
        return f"Reviewers named {which}: {some_of(map(quoted, self.new_intents))}."


NO_REVIEWS = Reviews((), 0)
