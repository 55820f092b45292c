"""Saves the whole state of training as one file, so that it can resume exactly."""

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

_MAX_SAVING_SHARE = 0.05  # the fraction of training time, at the default interval of 60 seconds


class Position(Document):
    """How far training has progressed."""

    epochs: list[Epoch] = Field(default_factory=list)
    best_epoch: int = 0
    steps: int = 0
    losses: float = 0
    """The sum of the losses of the current epoch's steps."""
    epoch_steps: int = 0


@dataclass
class Checkpoint:
    """A checkpoint file in storage, and the schedule on which it is written."""

    storage: Storage
    key: str
    seconds_between: float

    def __post_init__(self) -> None:
        self._due_at = time.monotonic() + self.seconds_between

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._due_at

    def exists(self) -> bool:
        return self.key in self.storage.list_keys(self.key.rpartition("/")[0] + "/")

    def write(self, position: Position, groups: dict[str, Tensors]) -> None:
        """Save the position and named groups of tensors, and schedule the next save."""
        started = time.monotonic()
        flat = {
            f"{group}/{name}": tensor.detach().cpu().contiguous()
            for group, tensors in groups.items()
            for name, tensor in tensors.items()
        }
        flat["position"] = torch.tensor(np.frombuffer(position.to_bytes(), np.uint8))
        self.storage.write(self.key, save(flat))
        took = time.monotonic() - started
        # A slow save lengthens the interval.
        self._due_at = started + self.seconds_between * max(1, took / _MAX_SAVING_SHARE / 60)

    def read(self) -> tuple[Position, dict[str, Tensors]] | None:
        """Load what `write` saved, or return None if there is no checkpoint."""
        if (content := self.storage.read(self.key)) is None:
            return None
        flat = load(content)
        position = Position.model_validate_json(flat.pop("position").numpy().tobytes())
        groups: dict[str, Tensors] = {}
        for key, tensor in flat.items():
            group, _, name = key.partition("/")
            groups.setdefault(group, {})[name] = tensor
        return position, groups
