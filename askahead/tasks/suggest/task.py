"""The suggest task, behind the interface of `askahead.protocols.task`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from askahead.data.schema import Source, TableSchema
from askahead.scoring.metrics import Scorecard
from askahead.tasks.suggest.queries import SuggestQuery, SuggestReply
from askahead.tasks.suggest.spec import SuggestSpec

if TYPE_CHECKING:
    import pyarrow as pa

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
    from askahead.tasks.suggest.examples import Array
    from askahead.training.checkpoint import Checkpoint


@dataclass(frozen=True)
class SuggestTask:
    spec: SuggestSpec

    scorecard = Scorecard(
        main="mrr@6", guards=("hr@1", "hr@6"), others=("mrr", "map"), online="click_through"
    )
    query_type, reply_type = SuggestQuery, SuggestReply

    @property
    def days_needed(self) -> int:
        drift = self.spec.drift
        windows = (self.spec.training.window_days, drift.reference_days, drift.window_days)
        return max(windows) + self.spec.model.history_days

    def sources(self) -> list[Source]:
        spec = self.spec
        requests = TableSchema(
            "requests",
            required=("user_id", "timestamp", "intent", "request_id"),
            optional=("label_source",),
            identity=("request_id",),
            has_features=True,
            ignored=frozenset(spec.features.ignore),
            kinds=spec.features.kinds,
            renamed=spec.columns,
        )
        if requests.spellings("request_id") == ["request_id"]:  # unless the spec names it
            requests = requests.without_requiring("request_id")
        events = TableSchema("events", ("user_id", "timestamp", "event"), renamed=spec.columns)
        tables = [(requests, spec.data.requests), (events, spec.data.events)]
        return [Source(schema, [location]) for schema, location in tables if location]

    def leak_candidates(self, snapshot: Snapshot) -> list[str]:
        return [key for key in snapshot.info.features if key not in self.spec.features.not_leaks]

    def data_signals(self, period: Period) -> Iterator[DriftSignal]:
        from askahead.tasks.suggest.signals import data_signals

        return data_signals(self.spec, period)

    def model_signals(self, period: Period, bundle: Path) -> Iterator[DriftSignal]:
        return iter(())

    def feature_importance(self, bundle: Path, snapshot: Snapshot, rows: Rows) -> dict[str, float]:
        from askahead.tasks.suggest.feature_importance import feature_importance

        return feature_importance(bundle, snapshot, rows)

    def build_features(self, snapshot: Snapshot, split: Split, features: Path) -> str:
        from askahead.tasks.suggest.features import build_features

        encoder = build_features(self.spec, snapshot, split, features)
        values = sum(len(vocabulary.values) for vocabulary in encoder.vocabularies)
        return f"{values:,} feature values, {len(encoder.events):,} kinds of event"

    def pretrain(
        self, features: Path, storage: Storage, encoder: Path, on_progress: OnProgress
    ) -> str:
        return "aDMSCN needs none"

    def intent_centroids(self, features: Path, encoder: Path) -> tuple[list[str], Array]:
        from askahead.tasks.suggest.centroids import intent_centroids

        return intent_centroids(features)

    def train(
        self,
        features: Path,
        encoder: Path,
        tree: IntentTree,
        bundle: Path,
        on_progress: OnProgress,
        checkpoint: Checkpoint,
    ) -> TrainingSummary:
        from askahead.tasks.suggest.train import train

        return train(self.spec, features, tree, bundle, on_progress, checkpoint)

    def load_model(self, bundle: Path) -> Scorer:
        from askahead.tasks.suggest.scorers import Suggester

        return Suggester(bundle)

    def load_responder(self, bundle: Path) -> Responder:
        from askahead.tasks.suggest.responder import SuggestResponder

        return SuggestResponder(bundle)

    def logged_tables(self, traffic: Iterable[LoggedRequest]) -> dict[str, pa.Table]:
        from askahead.tasks.suggest.server_log import logged_tables

        return logged_tables(self.spec, self.sources()[0].schema, traffic)

    def baselines(self, snapshot: Snapshot, train: Rows) -> dict[str, Scorer]:
        from askahead.tasks.suggest.scorers import OwnPastIntents

        return {"own past intents": OwnPastIntents(snapshot.examples, train)}
