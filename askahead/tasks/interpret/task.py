"""The interpret task, behind the interface of `askahead.protocols.task`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from askahead.data.schema import Source, TableSchema, column_key
from askahead.scoring.metrics import Scorecard
from askahead.tasks.interpret.inputs.conversations import Corpus
from askahead.tasks.interpret.queries import InterpretQuery, InterpretReply
from askahead.tasks.interpret.spec import InterpretSpec

if TYPE_CHECKING:
    import pyarrow as pa
    from numpy.typing import NDArray

    from askahead.data.intent_tree import IntentTree
    from askahead.data.period import Period
    from askahead.data.signal import DriftSignal
    from askahead.data.snapshot import Rows, Snapshot
    from askahead.data.split import Split
    from askahead.protocols.queries import Responder
    from askahead.records.traffic import LoggedRequest
    from askahead.records.training import OnProgress, TrainingSummary
    from askahead.scoring.scorer import Scorer
    from askahead.storage.base import Storage
    from askahead.training.checkpoint import Checkpoint

SCORECARD = Scorecard(
    main="accuracy",
    guards=("unk_recall",),
    others=("in_scope_accuracy", "macro_f1", "weighted_f1"),
    online="accuracy",
    guards_intents=True,
)

_CORPUS_FILE = "corpus.json"
_SYNONYMS = {
    "text": ("utterance", "query", "message", "sentence", "question"),
    "intent": ("label", "category"),
    "conversation_id": ("dialogue_id", "dialog_id", "chat_id", "session_id"),
    "role": ("speaker",),
}


@dataclass(frozen=True)
class InterpretTask:
    spec: InterpretSpec

    scorecard = SCORECARD
    query_type, reply_type = InterpretQuery, InterpretReply

    @property
    def days_needed(self) -> int:
        drift = self.spec.drift
        return max(self.spec.training.window_days, drift.reference_days, drift.window_days)

    def sources(self) -> list[Source]:
        turns = TableSchema(
            "turns",
            required=("text", "intent"),
            optional=("conversation_id", "turn", "role", "timestamp", "shop_id", "label_source"),
            identity=("conversation_id", "turn"),
            only_features=frozenset(map(column_key, self.spec.gate.slices)),
            renamed=self.spec.columns,
            synonyms=_SYNONYMS,
            of_turns=True,
        )
        return [Source(turns, self.spec.data.turns)]

    def leak_candidates(self, snapshot: Snapshot) -> list[str]:
        return []

    def data_signals(self, period: Period) -> Iterator[DriftSignal]:
        from askahead.tasks.interpret.signals import data_signals

        return data_signals(period)

    def model_signals(self, period: Period, bundle: Path) -> Iterator[DriftSignal]:
        from askahead.tasks.interpret.signals import model_signals

        return model_signals(period, bundle, self.spec.training.window_days)

    def feature_importance(self, bundle: Path, snapshot: Snapshot, rows: Rows) -> dict[str, float]:
        return {}

    def build_features(self, snapshot: Snapshot, split: Split, features: Path) -> str:
        from askahead.tasks.interpret.inputs.tables import corpus_of

        corpus = corpus_of(snapshot.examples, split)
        corpus.save(features / _CORPUS_FILE)
        return f"{sum(map(len, corpus.train)):,} turns in {len(corpus.train):,} conversations"

    def pretrain(
        self, features: Path, storage: Storage, encoder: Path, on_progress: OnProgress
    ) -> str:
        from askahead.tasks.interpret.train.encoder_cache import starting_encoder

        corpus, spec = Corpus.load(features / _CORPUS_FILE), self.spec
        start, account = starting_encoder(corpus, spec.model, spec.training, storage, on_progress)
        start.save(encoder)
        return account

    def intent_centroids(self, features: Path, encoder: Path) -> tuple[list[str], NDArray[Any]]:
        from askahead.tasks.interpret.model.pretrained import Pretrained
        from askahead.tasks.interpret.train.centroids import centroids_for_tree

        corpus = Corpus.load(features / _CORPUS_FILE)
        return centroids_for_tree(corpus, Pretrained.load(encoder), self.spec.model)

    def train(
        self,
        features: Path,
        encoder: Path,
        tree: IntentTree,
        bundle: Path,
        on_progress: OnProgress,
        checkpoint: Checkpoint,
    ) -> TrainingSummary:
        from askahead.tasks.interpret.model.pretrained import Pretrained
        from askahead.tasks.interpret.train.train import train

        corpus, start = Corpus.load(features / _CORPUS_FILE), Pretrained.load(encoder)
        return train(
            corpus,
            start,
            tree,
            self.spec.model,
            self.spec.training,
            bundle,
            on_progress,
            checkpoint,
        )

    def load_model(self, bundle: Path) -> Scorer:
        from askahead.tasks.interpret.inference.scorers import BundleScorer

        return BundleScorer(bundle)

    def load_responder(self, bundle: Path) -> Responder:
        from askahead.tasks.interpret.inference.responder import InterpretResponder

        return InterpretResponder(bundle)

    def logged_tables(self, traffic: Iterable[LoggedRequest]) -> dict[str, pa.Table]:
        from askahead.tasks.interpret.inputs.server_log import logged_tables

        return logged_tables(traffic)

    def baselines(self, snapshot: Snapshot, train: Rows) -> dict[str, Scorer]:
        from askahead.tasks.interpret.inference.scorers import TfIdf

        return {"TF-IDF": TfIdf(snapshot.examples, train)}
