"""The spec's `training` section. Each task adds its own `epochs`."""

from typing import Literal

from pydantic import Field

from askahead.spec.settings import Settings


class TrainingSettings(Settings):
    window_days: int = Field(90, ge=1, le=3650)
    """The days to train on, up to the run's date."""
    patience: int = Field(2, ge=1)
    """Training stops after this many epochs with no gain on the dev rows."""
    min_rows: int = Field(200, ge=20)
    """Fewer labelled rows than this in the window stop the run."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """`auto` takes a GPU where there is one. A GPU trains in mixed precision."""
    devices: int = Field(1, ge=1, le=64)
    """The GPUs, or CPU processes, of one machine that share each batch."""
    checkpoint_seconds: float = Field(60, ge=0)
    """How often training saves the state from which it resumes."""
    seed: int = Field(0, ge=0, lt=2**32)
    """The same seed and data give the same model."""
