"""A training run's whole state as one blob, from which it goes on as if it had never stopped."""

import time
from dataclasses import dataclass

import numpy as np
import torch
from pydantic import Field
from safetensors.torch import load, save
from torch import Tensor

from askahead.common.document import Document
from askahead.records.training import Epoch
from askahead.storage.base import Storage

Tensors = dict[str, Tensor]

_MOST_TIME_SAVING = 0.05


class Position(Document):
    """How far a run has come."""

    epochs: list[Epoch] = Field(default_factory=list)
    best_epoch: int = 0
    steps: int = 0
    losses: float = 0
    """Summed over the current epoch's steps."""
    epoch_steps: int = 0


@dataclass
class Checkpoint:
    storage: Storage
    key: str
    seconds_between: float

    def __post_init__(self) -> None:
        self._next = time.monotonic() + self.seconds_between

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._next

    def exists(self) -> bool:
        return self.key in self.storage.list_keys(self.key.rpartition("/")[0] + "/")

    def write(self, position: Position, groups: dict[str, Tensors]) -> None:
        started = time.monotonic()
        flat = {
            f"{group}/{name}": tensor.detach().cpu().contiguous()
            for group, tensors in groups.items()
            for name, tensor in tensors.items()
        }
        flat["position"] = torch.tensor(np.frombuffer(position.to_bytes(), np.uint8))
        self.storage.write(self.key, save(flat))
        took = time.monotonic() - started
        self._next = started + self.seconds_between * max(1, took / _MOST_TIME_SAVING / 60)

    def read(self) -> tuple[Position, dict[str, Tensors]] | None:
        if (content := self.storage.read(self.key)) is None:
            return None
        flat = load(content)
        position = Position.model_validate_json(flat.pop("position").numpy().tobytes())
        groups: dict[str, Tensors] = {}
        for key, tensor in flat.items():
            group, _, name = key.partition("/")
            groups.setdefault(group, {})[name] = tensor
        return position, groups
