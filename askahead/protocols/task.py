"""What a task must provide. The DAG, the gate, the store and the report know no more of it."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from askahead.data.schema import Source
from askahead.data.signal import DriftSignal
from askahead.records.traffic import LoggedRequest
from askahead.scoring.scorer import Scorer
from askahead.spec.base import Spec

if TYPE_CHECKING:
    import pyarrow as pa
    from numpy.typing import NDArray

    from askahead.data.intent_tree import IntentTree
    from askahead.data.period import Period
    from askahead.data.snapshot import Rows, Snapshot
    from askahead.data.split import Split
    from askahead.protocols.queries import Query, Reply, Responder
    from askahead.records.training import OnProgress, TrainingSummary
    from askahead.scoring.metrics import Scorecard
    from askahead.storage.base import Storage
    from askahead.training.checkpoint import Checkpoint


class Task(Protocol):
    """Methods import heavy libraries when called, so that each step loads only its own."""

    @property
    def spec(self) -> Spec: ...

    @property
    def scorecard(self) -> "Scorecard": ...

    @property
    def query_type(self) -> "type[Query]":
        """The body of the task's route, and of its reply."""

    @property
    def reply_type(self) -> "type[Reply]": ...

    @property
    def days_needed(self) -> int:
        """How far before its date a run reads."""

    def sources(self) -> list[Source]:
        """Each table and where it is. The first holds the labels."""

    def leak_candidates(self, snapshot: "Snapshot") -> list[str]:
        """The features that must not give the label away."""

    def data_signals(self, period: "Period") -> "Iterator[DriftSignal]":
        """What to watch for drift in the data itself."""

    def model_signals(self, period: "Period", bundle: Path) -> "Iterator[DriftSignal]":
        """And what to watch through a model's eyes."""

    def feature_importance(
        self, bundle: Path, snapshot: "Snapshot", rows: "Rows"
    ) -> dict[str, float]:
        """How much a model leans on each view that it can do without, by its name's key."""

    def build_features(self, snapshot: "Snapshot", split: "Split", features: Path) -> str:
        """Write what training needs into `features`, and describe it in a few words."""

    def pretrain(
        self, features: Path, storage: "Storage", encoder: Path, on_progress: "OnProgress"
    ) -> str:
        """Write what training starts from into `encoder`, and describe it in a few words.

        What later nights can reuse goes into `storage`.
        """

    def intent_centroids(
        self, features: Path, encoder: Path
    ) -> "tuple[list[str], NDArray[Any]]": ...

    def train(
        self,
        features: Path,
        encoder: Path,
        tree: "IntentTree",
        bundle: Path,
        on_progress: "OnProgress",
        checkpoint: "Checkpoint",
    ) -> "TrainingSummary":
        """Write everything that `load_model` needs into `bundle`."""

    def load_model(self, bundle: Path) -> Scorer: ...

    def load_responder(self, bundle: Path) -> "Responder": ...

    def logged_tables(self, traffic: "Iterable[LoggedRequest]") -> "dict[str, pa.Table]":
        """The server's log as rows of the task's tables."""

    def baselines(self, snapshot: "Snapshot", train: "Rows") -> Mapping[str, Scorer]:
        """Simple rivals to show beside popularity."""
