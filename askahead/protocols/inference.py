"""The part of a task that uses an exported model."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from askahead.data.snapshot import Rows, Snapshot
from askahead.protocols.queries import Query, Reply
from askahead.scoring.scorer import Scorer


class Responder(Protocol):
    """A bundle that answers one query at a time, as `Scorer` answers a table's rows."""

    @property
    def intents(self) -> list[str]: ...

    def scores(self, query: Any, time: int) -> NDArray[np.float32]:
        """`time` is the query's, in microseconds since 1970."""

    def details(self, query: Any, time: int, best: list[int]) -> dict[str, Any]:
        """The fields that the task's reply adds, given the places of the best intents."""


class Inference(Protocol):
    @property
    def query_type(self) -> type[Query]:
        """The body that the task's route takes."""

    @property
    def reply_type(self) -> type[Reply]:
        """The body that the task's route returns."""

    def load_responder(self, bundle: Path) -> Responder:
        """Load a model for the server."""

    def load_scorer(self, bundle: Path) -> Scorer:
        """Load a model for the rows of a table."""

    def baselines(self, snapshot: Snapshot, train: Rows) -> Mapping[str, Scorer]:
        """Simple models, fitted on `train`, that the report shows beside popularity."""
