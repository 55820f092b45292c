"""What the blend must know about the network that it was trained beside."""

from typing import Self

import numpy as np

from askahead.common.document import Document
from askahead.data.snapshot import Rows, Table
from askahead.tasks.suggest.blend.candidates import CountLookup
from askahead.tasks.suggest.blend.count_table import CountTable
from askahead.tasks.suggest.encoder import FeatureEncoder
from askahead.tasks.suggest.examples import weights_by_age
from askahead.tasks.suggest.spec import SuggestSpec

BLEND_INFO_FILE = "blend.json"


class BlendInfo(Document):
    intents: list[str]
    trained: list[float]
    """The number of training rows that had each intent, weighted by age as in training."""
    trained_until: int
    """The time of the newest training row."""
    features: list[str]
    """The features that training had, in order of name. No other is looked up."""

    @classmethod
    def of(cls, spec: SuggestSpec, encoder: FeatureEncoder, table: Table, train: Rows) -> Self:
        """Count all of `train`, since a warm start's ancestors learned the rows that it skips."""
        labels = encoder.intent_ids(table.column("intent", train))
        weights = weights_by_age(table.times[train], spec.model.half_life_days)
        trained = np.bincount(labels[labels >= 0], weights[labels >= 0], len(encoder.intents))
        return cls(
            intents=encoder.intents,
            trained=trained.tolist(),
            trained_until=int(table.times[train].max()),
            features=sorted(encoder.styles),
        )

    def lookup(self, table: CountTable) -> CountLookup | None:
        """Lay the counts out for this model, unless there are none."""
        return CountLookup(table, self.intents, np.array(self.trained)) if table.intents else None
