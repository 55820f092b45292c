"""Decayed counts of each intent, overall and under each key, as they stood at one midnight.

Shapes: C intents, N keys, P pairs of a key and an intent that occurred together, H half-lives.
"""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
from safetensors.numpy import load_file, save_file

from askahead.common.document import Document
from askahead.common.timeutil import DAY
from askahead.data.schema import Kind
from askahead.spec.intents import IntentChanges
from askahead.tasks.suggest.blend.keys import Keys
from askahead.tasks.suggest.examples import Array

HALF_LIVES = np.array([0.1, 2, 14, 90])  # in days
DAYS, WEEKS, MONTHS = 1, 2, 3  # positions in HALF_LIVES
ARRAYS_FILE, INFO_FILE = "counts.safetensors", "counts.json"

_PRIOR_ROWS = 10  # how many rows the overall shares weigh, when a key's own are smoothed


class _Info(Document):
    intents: list[str]
    newest: int
    kinds: dict[str, Kind]


@dataclass(frozen=True)
class CountTable:
    intents: list[str]
    """The intents that were counted, in order of name."""
    newest: int
    """The time of the newest row. Ages count from it, so days without rows change no count."""
    kinds: dict[str, Kind]
    """The kinds that the spec gave to features when the keys were made."""
    overall: Array  # C, H
    digests: Array  # N, ascending
    totals: Array  # N, H
    gains: Array  # N
    """How much better than the overall shares a key predicts its own rows, each left out."""
    pairs: Array  # P, ascending: the key's position * C + the intent's
    counts: Array  # P, H

    @classmethod
    def of(
        cls, names: list[str], labels: Array, times: Array, keys: Keys, kinds: dict[str, Kind]
    ) -> Self:
        """Count some rows, oldest first. `labels` are positions in `names`, which is sorted."""
        counted, labels = np.unique(labels, return_inverse=True)
        size, newest, owners = len(counted), int(times.max(initial=0)), keys.owners
        weights = 0.5 ** ((newest - times) / DAY / HALF_LIVES[:, None])  # H, rows
        digests, key_of_cell = np.unique(keys.digests, return_inverse=True)
        pairs, pair_of_cell = np.unique(key_of_cell * size + labels[owners], return_inverse=True)
        counts = [np.bincount(pair_of_cell, each[owners]) for each in weights]
        key, intent = np.divmod(pairs, max(size, 1))

        together, prior = np.bincount(pair_of_cell), np.bincount(labels)[intent] / len(labels)
        rows = np.bincount(key, together)
        left_out = (together - 1 + _PRIOR_ROWS * prior) / (rows[key] - 1 + _PRIOR_ROWS)
        gains = np.bincount(key, together * np.log(left_out / prior)) / rows
        return cls(
            intents=[names[at] for at in counted],
            newest=newest,
            kinds=kinds,
            overall=_columns([np.bincount(labels, each) for each in weights]),
            digests=digests,
            totals=_columns([np.bincount(key, each) for each in counts]),
            gains=gains.astype(np.float32),
            pairs=pairs,
            counts=_columns(counts),
        )

    def renamed(self, changes: IntentChanges) -> Self:
        """Add up the counts of merged intents. A memory may be older than the spec's changes."""
        if changes.renamed.keys().isdisjoint(self.intents):
            return self
        names = [changes.renamed.get(name, name) for name in self.intents]
        intents, position = np.unique(np.array(names, object), return_inverse=True)
        key, intent = np.divmod(self.pairs, len(self.intents))
        pairs, pair = np.unique(key * len(intents) + position[intent], return_inverse=True)
        return replace(
            self,
            intents=intents.tolist(),
            overall=_columns([np.bincount(position, each) for each in self.overall.T]),
            pairs=pairs,
            counts=_columns([np.bincount(pair, each) for each in self.counts.T]),
        )

    def save(self, folder: Path) -> None:
        _Info(intents=self.intents, newest=self.newest, kinds=self.kinds).save(folder / INFO_FILE)
        arrays = {name: each for name, each in vars(self).items() if name not in _Info.model_fields}
        save_file(arrays, folder / ARRAYS_FILE)

    @classmethod
    def load(cls, folder: Path) -> Self:
        info = _Info.load(folder / INFO_FILE)
        return cls(info.intents, info.newest, info.kinds, **load_file(folder / ARRAYS_FILE))


def _columns(columns: list[Array]) -> Array:
    return np.column_stack(columns).astype(np.float32)
