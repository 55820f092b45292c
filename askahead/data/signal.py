"""A drift signal: one column of values that a task asks to have watched for drift."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from askahead.data.schema import Kind

SignalKind = Literal["feature", "intents", "events", "quality", "text", "rate", "unknown"]
"""In a `rate` view only a rise in the rows that hold a value matters. In an `unknown` view a row
holds a value only if the model has never met it, which takes no statistics to see."""


@dataclass(frozen=True)
class DriftSignal:
    kind: SignalKind
    key: str
    """Tells views of one kind apart."""
    name: str
    cells: pa.Array
    days: NDArray[np.datetime64]
    """Of each cell."""
    value_kind: Kind
    texts: pa.Array | None = None
    """What the user wrote, for each cell."""
