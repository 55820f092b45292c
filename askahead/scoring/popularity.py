"""The popularity baseline, which every model must beat."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from askahead.data.snapshot import Rows, Snapshot, Table
from askahead.data.values import by_frequency, positions_in
from askahead.scoring.scorer import in_batches


class Popularity:
    """Scores every row by each intent's share of the training rows."""

    def __init__(self, table: Table, train: Rows) -> None:
        labels = table.column("intent", train)
        self.intents = by_frequency(labels)
        self.shares = (np.bincount(positions_in(self.intents, labels)) / len(train)).astype("f4")

    def scores(self, table: Table, rows: Rows, snapshot: Snapshot) -> Iterator[NDArray[np.float32]]:
        return (np.tile(self.shares, (len(batch), 1)) for batch in in_batches(rows))

    def head(self, share: float) -> list[str]:
        """The fewest intents that together cover `share` of the training rows."""
        return self.intents[: np.searchsorted(self.shares.cumsum(), share) + 1]
