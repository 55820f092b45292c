"""A drift signal: one column of values that a task asks to have watched for drift."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from askahead.data.schema import Kind

SignalKind = Literal["feature", "intents", "events", "quality", "text", "rate", "unknown"]
"""For a `rate` signal, only a rise in the fraction of rows with a value matters. For an `unknown`
signal, a row has a value only if the model has never seen it, so no statistical test is needed."""


@dataclass(frozen=True)
class DriftSignal:
    kind: SignalKind
    key: str
    """The identifier of the signal among those of its kind."""
    name: str
    cells: pa.Array
    days: NDArray[np.datetime64]
    """The date of each cell."""
    value_kind: Kind
    texts: pa.Array | None = None
    """The text that the user wrote, for each cell."""
    owners: NDArray[np.int64] | None = None
    """The person behind each cell, if a value may belong to one person alone."""
