"""The keys that a `suggest` spec adds."""

from typing import Any, Literal

from pydantic import Field, PositiveInt, field_validator, model_validator

from askahead.data.schema import Kind, column_key
from askahead.spec.base import Location, Spec
from askahead.spec.settings import Settings
from askahead.spec.training import TrainingSettings


class DataSettings(Settings):
    requests: Location
    """What users asked: a file, a folder or a pattern, here or in a bucket."""
    events: Location | None = None
    """Optional: what they did before."""


class FeatureSettings(Settings):
    ignore: list[str] = Field([])
    """Columns that are not features."""
    categorical: list[str] = Field([])
    """Columns to take exactly as written, even where they look like numbers."""
    numeric: list[str] = Field([])
    """Columns that always go into quantile bins."""
    multi_valued: list[str] = Field([])
    """Columns whose cells list several values, between `|`, `;` or `,`."""
    not_leaks: list[str] = Field([])
    """Columns that all but determine the intent, and really are known before the user asks."""

    @field_validator("*")
    @classmethod
    def _as_keys(cls, names: list[str]) -> list[str]:
        return sorted(map(column_key, names))

    @property
    def kinds(self) -> dict[str, Kind]:
        kinds: tuple[Kind, ...] = ("categorical", "numeric", "multi_valued")
        return {key: kind for kind in kinds for key in getattr(self, kind)}


class ModelSettings(Settings):
    preset: Literal["default", "paper"] = "default"
    """Sets the defaults of the other keys."""
    embedding_size: int | None = Field(64, ge=1, le=1024)
    """null takes the paper's 6 * N ** 0.25 for a vocabulary of N."""
    cross_layers: int = Field(3, ge=0, le=16)
    """How many there are, beside the MLP."""
    hidden_sizes: list[PositiveInt] = Field([256], min_length=1, max_length=16)
    """The MLP's layers."""
    dropout: float = Field(0.4, ge=0, lt=1)
    """Before the output layer."""
    input_dropout: float = Field(0.2, ge=0, lt=1)
    """Before the cross layers and the MLP."""
    feature_dropout: float = Field(0.1, ge=0, lt=1)
    """The chance that a feature is left out of a training row, as if it had been retired."""
    min_count: int = Field(3, ge=1)
    """A feature value or an event that training sees less often counts as unseen."""
    trace_length: int = Field(30, ge=1, le=2000)
    """How many of a user's last events the LSTM reads."""
    past_intents: int = Field(100, ge=0, le=2000)
    """How many of a user's own last intents count towards the next. 0 turns the term off."""
    history_days: int = Field(365, ge=1, le=3650)
    """Older events and past intents are forgotten."""
    time_aware: bool = True
    """Whether the model sees the hour, the weekday and the age of each event."""
    ratio_loss_share: float = Field(0.0, ge=0, le=1)
    """1 is the ratio-sensitive loss, 0 is cross-entropy, and anything between is a blend."""
    tree_loss_weight: float = Field(0.3, ge=0)
    """The weight of the cross-entropy at each upper level of the intent tree."""
    half_life_days: float | None = Field(45, gt=0)
    """A training row this old counts half as much as the newest. null weighs all alike."""
    batch_size: int = Field(256, ge=1)
    """In rows."""
    min_steps_per_epoch: int = Field(100, ge=1)
    """Small data gets smaller batches, so that an epoch still has this many steps."""
    learning_rate: float = Field(0.005, gt=0)
    """Of AdamW."""
    learning_rate_decay: float = Field(0.9, gt=0, le=1)
    """The learning rate is multiplied by this after each epoch."""
    weight_decay: float = Field(0.2, ge=0)
    """Of AdamW."""
    gradient_clip: float = Field(5.0, gt=0)
    """The largest norm of a step's gradient."""
    average_epochs: float = Field(1.0, ge=0)
    """The weights that ship are a moving average over about this many epochs. 0 turns it off."""

    @model_validator(mode="before")
    @classmethod
    def _apply_preset(cls, given: Any) -> Any:
        wants_paper = isinstance(given, dict) and given.get("preset") == "paper"
        return _PAPER | given if wants_paper else given


_PAPER = {  # section 5.4, with everything that the paper does not have turned off
    "embedding_size": None,
    "hidden_sizes": [1024, 512, 512],
    "trace_length": 300,
    "ratio_loss_share": 1.0,
    "learning_rate": 0.01,
    "min_steps_per_epoch": 1,
    "weight_decay": 0.0,
    "average_epochs": 0.0,
    "input_dropout": 0.0,
    "feature_dropout": 0.0,
    "past_intents": 0,
    "time_aware": False,
    "tree_loss_weight": 0.0,
    "half_life_days": None,
}


class SuggestTraining(TrainingSettings):
    epochs: int = Field(5, ge=1, le=1000)
    """The most passes over the training rows."""


class SuggestSpec(Spec):
    data: DataSettings
    features: FeatureSettings = FeatureSettings()
    model: ModelSettings = ModelSettings()
    training: SuggestTraining = SuggestTraining()
