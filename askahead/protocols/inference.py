"""The part of a task that uses an exported model."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from askahead.data.snapshot import Rows, Snapshot
from askahead.protocols.queries import Query, Reply
from askahead.scoring.scorer import Scorer
from askahead.spec.intents import IntentChanges


class Responder(Protocol):
    """A loaded model that answers single queries. `Scorer` is its counterpart for tables."""

    @property
    def intents(self) -> list[str]: ...

    def scores(self, query: Any, time: int) -> NDArray[np.float32]:
        """The probability of each of `intents`. `time` is in microseconds since 1970."""

    def batch_scores(self, asked: Sequence[tuple[Any, int]]) -> NDArray[np.float32]:
        """`scores` for several queries, each with its time: [queries, intents].

        A row does not depend on the others, except in its rounding.
        """
        return np.stack([self.scores(query, time) for query, time in asked])

    def details(self, query: Any, time: int, best: list[int]) -> dict[str, Any]:
        """The task's extra reply fields. `best` holds the indices of the top intents."""


class Inference(Protocol):
    """A task's request and reply bodies, its model loaders and its baselines."""

    @property
    def query_type(self) -> type[Query]:
        """The body that the task's route takes."""

    @property
    def reply_type(self) -> type[Reply]:
        """The body that the task's route returns."""

    def following(self, changes: IntentChanges) -> Self:
        """The loaders of models that read intents, as in a user's past, under their current names.

        Their scores are renamed by the caller.
        """
        return self

    def load_responder(self, bundle: Path, memory: Path | None) -> Responder:
        """Load a model for the server, with the folder of a memory if there is one.

        Both folders are deleted once this returns.
        """

    def load_scorer(self, bundle: Path, memory: Path | None = None) -> Scorer:
        """Load a model for scoring the rows of a table.

        Given a `memory`, which is an empty folder if there is none, it reads that as a server does.
        Without one, see `Memory.is_read_by_scorers`.
        """

    def baselines(self, snapshot: Snapshot, train: Rows) -> Mapping[str, Scorer]:
        """Simple models, fitted on `train`, that the report shows beside popularity."""
