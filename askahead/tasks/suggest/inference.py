"""Loads an exported suggest model.

The scorers are imported late, because they need DuckDB and the server's image lacks it.
"""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from askahead.data.snapshot import Rows, Snapshot
from askahead.protocols.inference import Inference, Responder
from askahead.scoring.scorer import Scorer
from askahead.spec.intents import NO_CHANGES, IntentChanges
from askahead.tasks.suggest.queries import SuggestQuery, SuggestReply
from askahead.tasks.suggest.responder import SuggestResponder
from askahead.tasks.suggest.spec import SuggestSpec


@dataclass(frozen=True)
class SuggestInference(Inference):
    spec: SuggestSpec
    changes: IntentChanges = NO_CHANGES
    query_type = SuggestQuery
    reply_type = SuggestReply

    def following(self, changes: IntentChanges) -> Self:
        return replace(self, changes=changes)

    def load_responder(self, bundle: Path, memory: Path | None) -> Responder:
        return SuggestResponder(bundle, self.spec.features.ignore, memory, self.changes)

    def load_scorer(self, bundle: Path, memory: Path | None = None) -> Scorer:
        from askahead.tasks.suggest.scorers import Suggester

        return Suggester(bundle, self.spec, self.changes, memory)

    def baselines(self, snapshot: Snapshot, train: Rows) -> dict[str, Scorer]:
        from askahead.tasks.suggest.scorers import OwnPastIntents

        return {"own past intents": OwnPastIntents(snapshot.examples, train)}
