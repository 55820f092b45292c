"""The spec's `training` section. Each task adds its own `epochs`."""

from typing import Literal

from pydantic import Field

from askahead.spec.settings import Settings


class TrainingSettings(Settings):
    window_days: int = Field(90, ge=1, le=3650)
    """The number of days of data to train on, ending at the run's date."""
    patience: int = Field(2, ge=1)
    """Training stops early after this many epochs without a lower loss on the dev (validation)
    rows."""
    min_rows: int = Field(200, ge=20)
    """The minimum number of labelled rows in the training window. With fewer, the run stops."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """The hardware to train on: `cpu`, `cuda`, or `auto` for a GPU if there is one. A GPU trains
    in mixed precision."""
    devices: int = Field(1, ge=1, le=64)
    """The number of GPUs, or CPU processes, that share each batch. All are on one machine."""
    checkpoint_seconds: float = Field(60, ge=0)
    """The interval, in seconds, between the checkpoints from which interrupted training resumes."""
    seed: int = Field(0, ge=0, lt=2**32)
    """The random seed. The same seed and data give the same model."""
