"""The work of the two steps that train. With several devices, every rank runs the same job."""

from pathlib import Path
from typing import Literal

from askahead.common.document import Document
from askahead.common.version import __version__
from askahead.data.intent_tree import IntentTree
from askahead.night.context import StepContext
from askahead.night.provenance import digest_of
from askahead.records.training import OnProgress, TrainingSummary
from askahead.registry.caches import CHECKPOINTS


class JobResult(Document):
    summary: str = ""
    """The step's line in the terminal and in the report."""
    training: TrainingSummary | None = None


class Pretraining(Document):
    kind: Literal["pretrain"] = "pretrain"
    features: Path
    encoder: Path

    def run(self, step: StepContext, on_progress: OnProgress) -> JobResult:
        recipe, storage = step.task.recipe, step.store.storage
        return JobResult(summary=recipe.pretrain(self.features, storage, self.encoder, on_progress))


class Training(Document):
    kind: Literal["train"] = "train"
    features: Path
    encoder: Path
    tree: Path
    bundle: Path

    def run(self, step: StepContext, on_progress: OnProgress) -> JobResult:
        from askahead.training import ranks  # which imports torch
        from askahead.training.checkpoint import Checkpoint

        storage, key = step.store.storage, f"{CHECKPOINTS}{self._digest(step)}.safetensors"
        resumed = "resumed, and " if key in storage.list_keys(CHECKPOINTS) else ""
        tree = IntentTree.load(self.tree)
        checkpoint = Checkpoint(storage, key, step.task.spec.training.checkpoint_seconds)
        fit, export = step.task.recipe.train(
            self.features, self.encoder, tree, checkpoint, on_progress
        )
        if not ranks.is_first():
            return JobResult()
        training = TrainingSummary(fit=fit, export_error=export(self.bundle))
        for key in storage.list_keys(CHECKPOINTS):  # including those of runs that never resumed
            storage.delete(key)
        summary = (
            f"{resumed}kept epoch {fit.best_epoch} of {len(fit.epochs)}; "
            f"{fit.examples_per_second:,.0f} examples a second on {fit.device}"
        )
        return JobResult(summary=summary, training=training)

    def _digest(self, step: StepContext) -> str:
        """Hash everything that shapes the model, so that only an identical training resumes."""
        inputs = [*sorted(self.features.rglob("*")), *sorted(self.encoder.rglob("*")), self.tree]
        return digest_of(inputs, f"{__version__} {step.spec.fingerprint}")
