"""The training loop: AdamW, mixed precision, weight averaging, early stopping and resuming.

Under torchrun, every rank draws the same batches and takes its share of each.
"""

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
from torch.nn.parallel import DistributedDataParallel

from askahead.errors import AskaheadError
from askahead.records.training import Epoch, Fit, OnProgress
from askahead.spec.training import TrainingSettings
from askahead.training import ranks
from askahead.training.batching import length_buckets
from askahead.training.checkpoint import Checkpoint, Position, Tensors
from askahead.training.device import choose_device, precision_for
from askahead.training.memory import reuse_freed_memory
from askahead.training.plan import TrainingPlan

_MIN_BATCH_SIZE = 16


@dataclass(frozen=True)
class Dataset:
    lengths: NDArray[np.int64]
    """Each row's cost in padding; batches are made of rows that are alike in this."""
    batch: Callable[[NDArray[np.int64], np.random.Generator], Mapping[str, NDArray[Any]]]
    """The objective's keyword arguments for some rows. Any noise comes from the generator."""
    examples_per_row: float = 1.0

    def batches(self, examples: int, random: np.random.Generator) -> list[NDArray[np.int64]]:
        return length_buckets(self.lengths, max(1, round(examples / self.examples_per_row)), random)


class Trainer:
    """Minimizes an objective: a module that returns a batch's loss, through `ranks.batch_mean`."""

    def __init__(
        self, objective: nn.Module, plan: TrainingPlan, settings: TrainingSettings
    ) -> None:
        self._plan = plan
        self._settings = settings
        self._device = choose_device(settings.device)
        self._precision = precision_for(self._device, plan.mixed_on_cpu)
        self._objective = self._averaged = objective.to(self._device)
        self._shared = objective
        if ranks.count() > 1:
            self._shared = DistributedDataParallel(
                objective, broadcast_buffers=False, find_unused_parameters=True
            )
        if plan.average_epochs:
            self._averaged = copy.deepcopy(objective)
        by_rate: dict[float, list[nn.Parameter]] = {}
        for name, parameter in objective.named_parameters():
            if parameter.requires_grad:
                by_rate.setdefault(plan.rate_of(name), []).append(parameter)
        self._optimizer = torch.optim.AdamW(
            [{"params": group, "rate": rate} for rate, group in by_rate.items()],
            weight_decay=plan.weight_decay,
            fused=True,
        )
        self._scaler = torch.GradScaler("cuda", enabled=self._precision == torch.float16)
        self._at = Position()
        self._best: Tensors = {}

    def fit(
        self,
        train: Dataset,
        dev: Dataset,
        on_progress: OnProgress,
        checkpoint: Checkpoint | None = None,
    ) -> Fit:
        """Leaves the objective on the CPU, with the weights that did best on the dev rows."""
        reuse_freed_memory()
        if checkpoint and (saved := checkpoint.read()):
            self._restore(*saved)
        at, started, examples = self._at, time.perf_counter(), 0.0
        while len(at.epochs) < min(self._plan.epochs, at.best_epoch + self._settings.patience):
            batches = self._batches(train)
            self._objective.train()
            for rows in batches[at.epoch_steps :]:
                self._step(train, rows, len(batches))
                examples += len(rows) * train.examples_per_row
                on_progress(at.steps, max(at.steps, len(batches) * self._plan.epochs))
                if checkpoint and checkpoint.is_due and ranks.is_first():
                    checkpoint.write(at, self._state())
            self._end_epoch(dev)
        self._objective.cpu().eval().load_state_dict(self._best)
        return Fit(
            device=self._device.type,
            precision=str(self._precision).removeprefix("torch."),
            epochs=at.epochs,
            best_epoch=at.best_epoch,
            examples_per_second=examples / (time.perf_counter() - started),
        )

    def _batches(self, data: Dataset) -> list[NDArray[np.int64]]:
        examples = round(len(data.lengths) * data.examples_per_row)
        enough_steps = max(_MIN_BATCH_SIZE, examples // self._plan.min_steps_per_epoch)
        random = np.random.default_rng([self._settings.seed, 0, len(self._at.epochs)])
        return data.batches(min(self._plan.batch_size, enough_steps), random)

    def _step(self, data: Dataset, rows: NDArray[np.int64], steps_per_epoch: int) -> None:
        at, plan = self._at, self._plan
        done = len(at.epochs) + (at.epoch_steps + 0.5) / steps_per_epoch
        for group in self._optimizer.param_groups:
            group["lr"] = plan.learning_rate * group["rate"] * plan.schedule(done)
        # Seeded by the step, so that a checkpoint needs no generator's state.
        random = np.random.default_rng([self._settings.seed, 1, at.steps, ranks.mine()])
        torch.manual_seed(int(random.integers(2**63)))
        one_each_at_least = np.resize(rows, max(len(rows), ranks.count()))
        share = one_each_at_least[ranks.mine() :: ranks.count()]
        loss = self._loss(self._shared, data.batch(share, random))
        self._optimizer.zero_grad()
        self._scaler.scale(loss).backward()
        self._scaler.unscale_(self._optimizer)
        nn.utils.clip_grad_norm_(self._objective.parameters(), plan.gradient_clip, foreach=True)
        self._scaler.step(self._optimizer)
        self._scaler.update()
        at.steps, at.epoch_steps = at.steps + 1, at.epoch_steps + 1
        at.losses += ranks.summed(loss).item() / ranks.count()
        if not math.isfinite(at.losses):
            raise self._diverged()
        if plan.average_epochs:
            self._update_average(span=plan.average_epochs * steps_per_epoch)

    def _end_epoch(self, dev: Dataset) -> None:
        at, dev_loss = self._at, self._dev_loss(dev)
        if not math.isfinite(dev_loss):
            raise self._diverged()
        at.epochs.append(Epoch(train_loss=at.losses / at.epoch_steps, dev_loss=dev_loss))
        at.losses = at.epoch_steps = 0
        if not at.best_epoch or dev_loss < at.epochs[at.best_epoch - 1].dev_loss:
            at.best_epoch, self._best = len(at.epochs), copy.deepcopy(self._averaged.state_dict())

    def _diverged(self) -> AskaheadError:
        return AskaheadError(
            f"Training diverged: the loss was not a number in epoch {len(self._at.epochs) + 1}. "
            "Lower `model.learning_rate`."
        )

    @torch.no_grad()
    def _update_average(self, span: float) -> None:
        # Early on the span is cut short, so that the random start is soon forgotten.
        pull = 1 / max(1, min(span, self._at.steps / 4))
        averaged, current = self._averaged, self._objective
        for mean, weight in zip(averaged.parameters(), current.parameters(), strict=True):
            if weight.requires_grad:
                mean.lerp_(weight, pull)
        for kept, buffer in zip(averaged.buffers(), current.buffers(), strict=True):
            kept.copy_(buffer)

    @torch.no_grad()
    def _dev_loss(self, data: Dataset) -> float:
        self._averaged.eval()
        random = np.random.default_rng(self._settings.seed)
        total = sum(
            self._loss(self._averaged, data.batch(rows, random)).item() * len(rows)
            for rows in data.batches(self._plan.batch_size, random)[ranks.mine() :: ranks.count()]
        )
        own = torch.tensor(total, dtype=torch.float64, device=self._device)
        return ranks.summed(own).item() / len(data.lengths)

    def _loss(self, objective: nn.Module, arrays: Mapping[str, NDArray[Any]]) -> Tensor:
        batch = {name: torch.as_tensor(each, device=self._device) for name, each in arrays.items()}
        mixed = self._precision != torch.float32
        with torch.autocast(self._device.type, self._precision, enabled=mixed):
            return objective(**batch)

    def _state(self) -> dict[str, Tensors]:
        state = {"weights": self._objective.state_dict(), "best": self._best}
        if self._plan.average_epochs:
            state["averaged"] = self._averaged.state_dict()
        state["scaler"] = {name: torch.tensor(n) for name, n in self._scaler.state_dict().items()}
        moments = self._optimizer.state_dict()["state"]
        return state | {str(number): tensors for number, tensors in moments.items()}

    def _restore(self, at: Position, state: dict[str, Tensors]) -> None:
        self._at, self._best = at, state.get("best", {})
        self._objective.load_state_dict(state["weights"])
        self._averaged.load_state_dict(state.get("averaged", state["weights"]))
        if scaler := state.get("scaler"):
            self._scaler.load_state_dict({name: each.item() for name, each in scaler.items()})
        moments = {int(name): tensors for name, tensors in state.items() if name.isdigit()}
        self._optimizer.load_state_dict(self._optimizer.state_dict() | {"state": moments})
