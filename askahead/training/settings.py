"""The spec's `training` section, and the optimizer settings that each model brings."""

from typing import Literal

from pydantic import Field

from askahead.documents import Settings


class TrainingSettings(Settings):
    window_days: int = Field(90, ge=1, le=3650)
    """The days to train on, up to the run's date."""
    epochs: int = Field(5, ge=1, le=1000)
    """The most passes over the training rows."""
    patience: int = Field(2, ge=1)
    """Training stops after this many epochs with no gain on the dev rows."""
    min_rows: int = Field(200, ge=20)
    """Fewer labelled rows than this in the window stop the run."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """`auto` takes a GPU where there is one. A GPU trains in mixed precision."""
    seed: int = Field(0, ge=0, lt=2**32)


class OptimizerSettings(Settings):
    batch_size: int = Field(256, ge=1)
    min_steps_per_epoch: int = Field(100, ge=1)
    """Small data gets smaller batches, so that an epoch still has this many steps."""
    learning_rate: float = Field(0.005, gt=0)
    learning_rate_decay: float = Field(0.9, gt=0, le=1)
    """The learning rate is multiplied by this after each epoch."""
    weight_decay: float = Field(0.2, ge=0)
    gradient_clip: float = Field(5.0, gt=0)
    average_epochs: float = Field(1.0, ge=0)
    """The weights that ship are a moving average over about this many epochs. 0 turns it off."""
