"""The work of the two steps that train, which every rank does alike."""

from pathlib import Path
from typing import Literal

from askahead.common.document import Document
from askahead.common.version import __version__
from askahead.data.intent_tree import IntentTree
from askahead.night.context import StepContext
from askahead.night.provenance import digest_of
from askahead.records.training import OnProgress

_CHECKPOINTS = "checkpoints/"


class Pretraining(Document):
    kind: Literal["pretrain"] = "pretrain"
    features: Path
    encoder: Path

    def run(self, step: StepContext, on_progress: OnProgress) -> str:
        self.encoder.mkdir(parents=True, exist_ok=True)
        return step.task.pretrain(self.features, step.store.storage, self.encoder, on_progress)


class Training(Document):
    kind: Literal["train"] = "train"
    features: Path
    encoder: Path
    tree: Path
    bundle: Path
    summary: Path

    def run(self, step: StepContext, on_progress: OnProgress) -> str:
        from askahead.training.checkpoint import Checkpoint

        storage, key = step.store.storage, f"{_CHECKPOINTS}{self._digest(step)}.safetensors"
        checkpoint = Checkpoint(storage, key, step.spec.training.checkpoint_seconds)
        resumed = "resumed, and " if checkpoint.exists() else ""
        tree = IntentTree.load(self.tree)
        summary = step.task.train(
            self.features, self.encoder, tree, self.bundle, on_progress, checkpoint
        )
        summary.save(self.summary)
        for key in storage.list_keys(_CHECKPOINTS):  # with those of nights that never came back
            storage.delete(key)
        fit = summary.fit
        return (
            f"{resumed}kept epoch {fit.best_epoch} of {len(fit.epochs)}; "
            f"{fit.examples_per_second:,.0f} examples a second on {fit.device}"
        )

    def _digest(self, step: StepContext) -> str:
        """Of all that shapes the model, so that only the very same training resumes."""
        inputs = [*sorted(self.features.rglob("*")), *sorted(self.encoder.rglob("*")), self.tree]
        return digest_of(inputs, f"{__version__} {step.spec.fingerprint}")
