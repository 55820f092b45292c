"""Writes the counts that the server reads until the next night."""

from pathlib import Path

import numpy as np

from askahead.data.snapshot import Snapshot
from askahead.tasks.suggest.blend.ledger import Ledger
from askahead.tasks.suggest.spec import SuggestSpec


def write_counts(spec: SuggestSpec, snapshot: Snapshot, folder: Path) -> None:
    """Write the counts as they stand at the end of the snapshot's date. They suit any version."""
    tomorrow = np.datetime64(snapshot.info.date) + 1
    ledger = Ledger.of(spec, snapshot.examples, np.array([tomorrow]))
    ledger.before(spec, tomorrow).save(folder)
