"""The training loop: AdamW, mixed precision on a GPU, weight averaging and early stopping."""

import copy
import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from askahead.errors import AskaheadError
from askahead.training.batching import length_buckets
from askahead.training.device import choose_device, precision_for
from askahead.training.settings import OptimizerSettings, TrainingSettings
from askahead.training.summary import Epoch, Fit, OnProgress

_MIN_BATCH_SIZE = 16


@dataclass(frozen=True)
class Dataset:
    lengths: NDArray[np.int64]
    """Each row's cost in padding; batches are made of rows that are alike in this."""
    batch: Callable[[NDArray[np.int64]], Mapping[str, NDArray[Any]]]
    """The objective's keyword arguments for some rows."""


class Trainer:
    """Minimizes an objective: a module that returns a batch's mean loss."""

    def __init__(
        self, objective: nn.Module, optimizing: OptimizerSettings, settings: TrainingSettings
    ) -> None:
        self._optimizing = optimizing
        self._settings = settings
        self._random = np.random.default_rng(settings.seed)
        self._device = choose_device(settings.device)
        self._precision = precision_for(self._device)
        self._averaged = copy.deepcopy(objective).to(self._device).eval()
        self._objective = objective.to(self._device).train()
        self._optimizer = torch.optim.AdamW(
            objective.parameters(),
            lr=optimizing.learning_rate,
            weight_decay=optimizing.weight_decay,
            fused=True,
        )
        self._scaler = torch.GradScaler("cuda", enabled=self._precision == torch.float16)
        self._steps = 0

    def fit(self, train: Dataset, dev: Dataset, on_progress: OnProgress) -> Fit:
        """Leaves the objective on the CPU, with the weights that did best on the dev rows."""
        rows = len(train.lengths)
        enough_steps = max(_MIN_BATCH_SIZE, rows // self._optimizing.min_steps_per_epoch)
        batch_size = min(self._optimizing.batch_size, enough_steps)
        schedule = torch.optim.lr_scheduler.ExponentialLR(
            self._optimizer, self._optimizing.learning_rate_decay
        )
        epochs: list[Epoch] = []
        best, best_weights = 0, {}
        started = time.perf_counter()
        while len(epochs) < min(self._settings.epochs, best + self._settings.patience):
            train_loss = self._train_epoch(train, batch_size, on_progress)
            epochs.append(Epoch(train_loss=train_loss, dev_loss=self._dev_loss(dev)))
            if not math.isfinite(train_loss + epochs[-1].dev_loss):
                raise AskaheadError(
                    f"Training diverged: the loss was not a number in epoch {len(epochs)}. "
                    "Lower `model.learning_rate`."
                )
            if not best or epochs[-1].dev_loss < epochs[best - 1].dev_loss:
                best, best_weights = len(epochs), copy.deepcopy(self._averaged.state_dict())
            schedule.step()
        self._objective.cpu().eval().load_state_dict(best_weights)
        return Fit(
            device=self._device.type,
            epochs=epochs,
            best_epoch=best,
            examples_per_second=rows * len(epochs) / (time.perf_counter() - started),
        )

    def _train_epoch(self, data: Dataset, batch_size: int, on_progress: OnProgress) -> float:
        batches = length_buckets(data.lengths, batch_size, self._random)
        total = torch.zeros((), device=self._device)
        for rows in batches:
            loss = self._loss(self._objective, data, rows)
            self._optimizer.zero_grad()
            self._scaler.scale(loss).backward()
            self._scaler.unscale_(self._optimizer)
            nn.utils.clip_grad_norm_(self._objective.parameters(), self._optimizing.gradient_clip)
            self._scaler.step(self._optimizer)
            self._scaler.update()
            self._steps += 1
            self._update_average(span=self._optimizing.average_epochs * len(batches))
            total += loss.detach()
            on_progress(self._steps, len(batches) * self._settings.epochs)
        return total.item() / len(batches)

    @torch.no_grad()
    def _update_average(self, span: float) -> None:
        # Early on the span is cut short, so that the random start is soon forgotten.
        pull = 1 / max(1, min(span, self._steps / 4))
        averaged, current = self._averaged, self._objective
        for mean, weight in zip(averaged.parameters(), current.parameters(), strict=True):
            mean.lerp_(weight, pull)
        for kept, buffer in zip(averaged.buffers(), current.buffers(), strict=True):
            kept.copy_(buffer)

    @torch.no_grad()
    def _dev_loss(self, data: Dataset) -> float:
        batches = length_buckets(data.lengths, self._optimizing.batch_size, self._random)
        total = sum(self._loss(self._averaged, data, rows).item() * len(rows) for rows in batches)
        return total / len(data.lengths)

    def _loss(self, objective: nn.Module, data: Dataset, rows: NDArray[np.int64]) -> Tensor:
        batch = {k: torch.as_tensor(v, device=self._device) for k, v in data.batch(rows).items()}
        mixed = self._precision != torch.float32
        with torch.autocast(self._device.type, self._precision, enabled=mixed):
            return objective(**batch)
