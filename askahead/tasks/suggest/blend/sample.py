"""Chooses the rows that the blend learns from, and writes them for the training step."""

from pathlib import Path

import numpy as np

from askahead.data.snapshot import Snapshot
from askahead.data.split import Split
from askahead.tasks.suggest.blend.counted_rows import CountedRows
from askahead.tasks.suggest.blend.info import BLEND_INFO_FILE, BlendInfo
from askahead.tasks.suggest.encoder import FeatureEncoder
from askahead.tasks.suggest.spec import SuggestSpec

BLEND_FOLDER, IS_DEV_FILE = "blend", "is_dev.npy"

_NEWEST_ROWS = 150_000  # the sample is drawn from these, since each day's counts have a cost
_MOST_ROWS = 16_000
_ENOUGH_ROWS = 8_000
_FEWEST_ROWS = 50


def write_sample(
    spec: SuggestSpec, snapshot: Snapshot, split: Split, encoder: FeatureEncoder, features: Path
) -> None:
    """Write nothing if too few rows come after a midnight. The model is then the network alone."""
    table = snapshot.examples
    labelled = np.flatnonzero(table.labelled)
    with_counts = labelled[table.days[labelled] > table.days[labelled[0]]]
    train = np.intersect1d(split.train[-_NEWEST_ROWS:], with_counts)
    # How to read counts does not go out of date, so a thin window is filled up with older rows.
    older = with_counts[with_counts < min(each.min() for each in vars(split).values())]
    older = older[~table.is_logged[older]]  # a snapshot has no features for these
    train = np.union1d(older[::-1][: max(0, _ENOUGH_ROWS - len(split.train))], train)
    if len(train) < _FEWEST_ROWS:
        return
    dev = split.dev[split.dev > train[0]]
    sample = np.random.default_rng(spec.training.seed).permutation(train)[:_MOST_ROWS]
    rows = np.union1d(sample, dev)
    CountedRows.of(spec, encoder, table, rows, snapshot).save(features / BLEND_FOLDER)
    np.save(features / BLEND_FOLDER / IS_DEV_FILE, np.isin(rows, dev))
    BlendInfo.of(spec, encoder, table, split.train).save(features / BLEND_FOLDER / BLEND_INFO_FILE)
