"""The spec's `training` section. Each task adds its own `epochs`."""

from typing import Any, Literal

from pydantic import Field, model_validator

from askahead.spec.settings import Settings


class TrainingSettings(Settings):
    window_days: int = Field(90, ge=1, le=3650)
    """The number of days of data to train on, ending at the run's date."""
    fill_window_to: int = Field(2_000, ge=0)
    """A `suggest` training window with fewer labelled rows than this is filled up with older ones,
    as far back as `model.history_days` more. It is 0 by default if the spec sets `window_days`."""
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

    @model_validator(mode="before")
    @classmethod
    def _keep_a_given_window(cls, given: Any) -> Any:
        has_window = isinstance(given, dict) and "window_days" in given
        return {"fill_window_to": 0} | given if has_window else given
