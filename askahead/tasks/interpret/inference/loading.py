"""Loads an exported interpret model."""

from pathlib import Path

from askahead.data.snapshot import Rows, Snapshot
from askahead.protocols.inference import Inference, Responder
from askahead.scoring.scorer import Scorer
from askahead.tasks.interpret.inference.responder import InterpretResponder
from askahead.tasks.interpret.inference.scorers import BundleScorer, TfIdf
from askahead.tasks.interpret.queries import InterpretQuery, InterpretReply


class InterpretInference(Inference):
    query_type = InterpretQuery
    reply_type = InterpretReply

    def load_responder(self, bundle: Path, memory: Path | None) -> Responder:
        return InterpretResponder(bundle, memory)

    def load_scorer(self, bundle: Path, memory: Path | None = None) -> Scorer:
        return BundleScorer(bundle, memory)

    def baselines(self, snapshot: Snapshot, train: Rows) -> dict[str, Scorer]:
        return {"TF-IDF": TfIdf(snapshot.examples, train)}
