"""Finds the labels that are fair to use when comparing a candidate with the live model."""

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from askahead.data.snapshot import Table
from askahead.data.values import positions_in
from askahead.records.traffic import BIASED_SOURCES
from askahead.spec.release import GateSettings


def unbiased_labels(table: Table, gate: GateSettings) -> NDArray[np.bool_]:
    """Return a mask of the rows whose label does not depend on the live model's output.

    Users can click only what the live model showed, so clicks are biased in its favour.
    """
    unstated = "click" if gate.own_labels == "clicks" else "own"
    sources = pc.utf8_lower(table.column("label_source").fill_null(unstated))
    return positions_in(list(BIASED_SOURCES), sources) < 0
