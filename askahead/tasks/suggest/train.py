"""Trains aDMSCN on encoded examples, and exports its bundle."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file

from askahead.data.intent_tree import TREE_FILE, IntentTree
from askahead.protocols.recipe import PARENT_FOLDER, WEIGHTS_FILE, TrainedModel
from askahead.records.training import OnProgress
from askahead.tasks.suggest.encoder import ENCODER_FILE, UNSEEN_EVENT, FeatureEncoder
from askahead.tasks.suggest.examples import (
    INPUT_AXES,
    SECONDS_A_DAY,
    Array,
    Batch,
    Examples,
    weights_by_age,
)
from askahead.tasks.suggest.loss import Objective
from askahead.tasks.suggest.spec import SuggestSpec
from askahead.training.checkpoint import Checkpoint
from askahead.training.export import export_error, export_onnx
from askahead.training.plan import TrainingPlan
from askahead.training.trainer import Dataset, Trainer

_WARM_EPOCHS, _WARM_RATE = 2, 0.3  # the rate is a fraction of the usual learning rate
_MANY_INTENTS = 1_000  # with this many, the output layer takes much of each step's time


def train(
    spec: SuggestSpec,
    features: Path,
    tree: IntentTree,
    on_progress: OnProgress,
    checkpoint: Checkpoint,
) -> TrainedModel:
    encoder = FeatureEncoder.load(features / ENCODER_FILE)
    examples, dev = Examples.load(features / "train"), Examples.load(features / "dev")
    torch.manual_seed(spec.training.seed)
    objective = Objective(encoder, tree, spec.model)
    plan = plan_for(spec, encoder)
    if (inherited := features / PARENT_FOLDER / WEIGHTS_FILE).exists():
        _start_from(inherited, objective)
        plan = replace(
            plan,
            epochs=min(plan.epochs, _WARM_EPOCHS),
            learning_rate=plan.learning_rate * _WARM_RATE,
        )
    fit = Trainer(objective, plan, spec.training).fit(
        dataset(examples, encoder, spec.model.half_life_days),
        dataset(dev, encoder, None),
        on_progress,
        checkpoint,
    )

    return TrainedModel(fit, partial(_export, objective, encoder, tree, dev))


def _start_from(weights: Path, objective: Objective) -> None:
    """Load a parent's weights. The rows of new values, events and intents stay as initialized."""
    own = objective.state_dict()
    for name, tensor in load_file(weights).items():
        own[name][tuple(map(slice, tensor.shape))] = tensor


def _export(
    objective: Objective, encoder: FeatureEncoder, tree: IntentTree, dev: Examples, bundle: Path
) -> float:
    """Write the bundle, and return the largest difference between torch's and ONNX's scores."""
    encoder.save(bundle / ENCODER_FILE)
    tree.save(bundle / TREE_FILE)
    save_file(objective.state_dict(), bundle / WEIGHTS_FILE)
    export_onnx(objective.model, random_batch(encoder, 2, 3), INPUT_AXES, bundle)
    return export_error(objective.model, _export_check_batches(dev, encoder), bundle)


def random_batch(encoder: FeatureEncoder, rows: int, length: int) -> Batch:
    """Random valid inputs of a given shape. At length 0, the bag, trace and past are empty."""
    random = np.random.default_rng(length)
    shape = (rows, max(length, 1))

    def ids(count: int) -> Array:
        return random.integers(count if length else 1, size=shape)

    def ages() -> Array:
        return random.exponential(SECONDS_A_DAY, shape).astype(np.float32)

    return {
        "bag": ids(len(encoder.feature_of_instances())),
        "clock": random.integers([0, 24], [24, 31], (rows, 2)),
        "trace": ids(len(encoder.events) + UNSEEN_EVENT + 1),
        "trace_age": ages(),
        "past": ids(len(encoder.intents) + 1),
        "past_age": ages(),
    }


def plan_for(spec: SuggestSpec, encoder: FeatureEncoder) -> TrainingPlan:
    model = spec.model
    return TrainingPlan(
        epochs=spec.training.epochs,
        batch_size=model.batch_size,
        learning_rate=model.learning_rate,
        schedule=lambda done: model.learning_rate_decay ** int(done),
        min_steps_per_epoch=model.min_steps_per_epoch,
        weight_decay=model.weight_decay,
        gradient_clip=model.gradient_clip,
        average_epochs=model.average_epochs,
        mixed_on_cpu=len(encoder.intents) >= _MANY_INTENTS,
    )


def _export_check_batches(dev: Examples, encoder: FeatureEncoder) -> Iterator[Batch]:
    """The batches on which the export is checked: the dev rows, and extreme shapes."""
    yield from (batch for _, batch in dev.in_order(encoder))
    for rows, length in [(1, 0), (5, 0), (1, 1), (7, encoder.trace_length)]:
        yield random_batch(encoder, rows, length)


def dataset(examples: Examples, encoder: FeatureEncoder, half_life_days: float | None) -> Dataset:
    """Wrap examples for the trainer, with weights that halve with each `half_life_days` of age."""
    known = np.flatnonzero(examples.labels >= 0)  # a dev row may have an intent new to training
    weights = weights_by_age(examples.times, half_life_days)
    weights = (weights / weights.mean()).astype(np.float32)

    def batch(indices: Array, _: np.random.Generator) -> Batch:
        rows = known[indices]
        labels = examples.labels[rows].astype(np.int64)
        return examples.batch(rows, encoder) | {"labels": labels, "weights": weights[rows]}

    return Dataset(examples.trace_lengths(encoder)[known], batch)
