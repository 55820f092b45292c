"""The keys that an `interpret` spec adds, and the defaults that it changes."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, ValidationInfo, field_validator, model_validator

from askahead.spec.base import Location, Spec
from askahead.spec.drift import DriftSettings
from askahead.spec.release import GateSettings
from askahead.spec.settings import Settings, resolve
from askahead.spec.training import TrainingSettings

Level = Literal["utterance", "pair", "dialogue"]
HeadPart = Literal["cls", "mean", "cnn"]

AUTO, SCRATCH = "auto", "scratch"


def _as_list(given: Any) -> Any:
    return given if isinstance(given, list) else [given]


class DataSettings(Settings):
    turns: Annotated[
        list[Location],
        Field(min_length=1, max_length=1_000),
        BeforeValidator(_as_list, json_schema_input_type=str | list[str]),
    ]
    """The chats: a file, a folder or a pattern, here or in a bucket, or a list of those."""


class SizeSettings(Settings):
    """Of an encoder that is trained from scratch."""

    vocabulary_size: int = Field(4_000, ge=100, le=500_000)
    """The most word pieces of an encoder from scratch."""
    embedding_size: int = Field(64, ge=1, le=4_096)
    """Of a word piece."""
    hidden_size: int = Field(96, ge=3, le=4_096)
    """The channels of a layer."""
    heads: int = Field(3, ge=3, le=64)
    """Of attention."""
    layers: int = Field(2, ge=1, le=48)
    """How many there are."""
    shared_layers: bool = True
    """Whether they have the same weights, as in ALBERT."""

    @model_validator(mode="after")
    def _heads_divide_the_channels(self) -> Self:
        if self.hidden_size % self.heads:
            raise ValueError("`hidden_size` must be a multiple of `heads`")
        return self


class PretrainingSettings(Settings):
    epochs: int | None = Field(None, ge=0, le=1_000)
    """By default 0 for a published encoder. From scratch 1 to 10, to read about 800,000 turns."""
    mask_share: float = Field(0.15, gt=0, lt=1)
    """Of the words."""
    structure_weight: float = Field(0.9, ge=0)
    """Of dialogue structure prediction. 0 leaves masked words alone."""
    batch_size: int = Field(64, ge=1)
    """In turns."""
    learning_rate: float | None = Field(None, gt=0)
    """By default 5e-5 for a published encoder, and 1e-3 from scratch."""


class ModelSettings(Settings):
    preset: Literal["default", "paper", "tiny"] = "default"
    """Sets the defaults of the other keys."""
    encoder: str = Field(AUTO, min_length=1)
    """`auto`, `scratch`, a name on the Hugging Face Hub, or a folder."""
    size: SizeSettings = SizeSettings()
    pretraining: PretrainingSettings = PretrainingSettings()
    one_pass: bool = True
    """Whether one pass labels every turn, with no turn attending to a later one."""
    attention: list[Level] = Field(["utterance", "pair", "dialogue"], min_length=1, max_length=3)
    """The heads are shared out among these levels: `utterance`, `pair` and `dialogue`."""
    head: list[HeadPart] = Field(["cls", "mean", "cnn"], min_length=1)
    """What the classifier reads, of `cls`, `mean` and `cnn`."""
    cosine_scale: float | None = Field(12.0, gt=0)
    """null takes a linear classifier in place of the cosine one."""
    max_tokens: int = Field(512, ge=16, le=8_192)
    """In a window; at most what the encoder has positions for."""
    tree_loss_weight: float = Field(0.1, ge=0)
    """The weight of the loss at each upper level of the intent tree."""
    label_smoothing: float = Field(0.0, ge=0, lt=1)
    """Of the intents' loss."""
    dropout: float = Field(0.1, ge=0, lt=1)
    """In the encoder."""
    word_dropout: float = Field(0.05, ge=0, lt=1)
    """The chance that a word piece is left out of a training turn."""
    gibberish_share: float = Field(0.03, ge=0, le=1)
    """Made-up nonsense to add as UNK, as a share of the labelled turns; at least 40 turns."""
    unk_threshold: float | None = Field(None, ge=0, le=1)
    """The least probability at which an intent is the answer. By default chosen on dev rows."""
    int8: bool | None = None
    """Whether the bundle is quantized. By default a published encoder is, if that is harmless."""
    batch_size: int = Field(32, ge=1)
    """In labelled turns."""
    learning_rate: float | None = Field(None, gt=0)
    """By default 1.5e-4 for a published encoder, and 1e-3 from scratch."""
    weight_decay: float = Field(0.01, ge=0)
    """Of AdamW."""

    @model_validator(mode="before")
    @classmethod
    def _apply_preset(cls, given: Any) -> Any:
        preset = _PRESETS.get(str(given.get("preset"))) if isinstance(given, dict) else None
        if not preset:
            return given
        size = given.get("size") or {}
        return preset | given | ({"size": preset["size"] | size} if isinstance(size, dict) else {})

    @field_validator("encoder")
    @classmethod
    def _find_folder(cls, encoder: str, info: ValidationInfo) -> str:
        if encoder.lower() in (AUTO, SCRATCH):
            return encoder.lower()
        beside_spec = info.context and (info.context["folder"] / encoder).is_dir()
        return resolve(encoder, info) if beside_spec or encoder[0] in "./~" else encoder


_PRESETS: dict[str, dict[str, Any]] = {
    "paper": {  # sections 2.2 and 3.1, with everything that the paper does not have turned off
        "encoder": SCRATCH,
        "size": {
            "vocabulary_size": 30_000,
            "embedding_size": 128,
            "hidden_size": 756,
            "heads": 12,
            "layers": 12,
        },
        "one_pass": False,
        "head": ["cls", "cnn"],
        "cosine_scale": None,
        "max_tokens": 128,
        "tree_loss_weight": 0.7,
        "word_dropout": 0.0,
        "gibberish_share": 0.0,
        "unk_threshold": 0.0,
        "int8": False,
        "learning_rate": 1e-5,
        "weight_decay": 0.0,
    },
    "tiny": {
        "encoder": SCRATCH,
        "size": {"embedding_size": 32, "hidden_size": 48},
        "max_tokens": 128,
    },
}


class InterpretTraining(TrainingSettings):
    epochs: int | None = Field(None, ge=1, le=1_000)
    """For `interpret`, null goes by the size of the data."""
    patience: int = Field(3, ge=1)
    min_rows: int = Field(50, ge=20)


class InterpretDrift(DriftSettings):
    min_share: float = Field(0.05, ge=0, lt=1)


class InterpretGate(GateSettings):
    min_rows: int = Field(25, ge=10)


class InterpretSpec(Spec):
    data: DataSettings
    model: ModelSettings = ModelSettings()
    drift: InterpretDrift = InterpretDrift()
    training: InterpretTraining = InterpretTraining()
    gate: InterpretGate = InterpretGate()

    @property
    def training_steps(self) -> tuple[str, ...]:
        epochs = self.model.pretraining.epochs
        pretrains = self.model.encoder == SCRATCH if epochs is None else epochs > 0
        return ("pretrain", "train") if pretrains else ("train",)

    @property
    def inputs(self) -> list[tuple[str, str]]:
        encoder = self.model.encoder
        return super().inputs + [("model.encoder", encoder)] * Path(encoder).is_absolute()
