import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from askahead.errors import AskaheadError, Refusal
from askahead.spec.training import TrainingSettings
from askahead.training.batching import length_buckets
from askahead.training.plan import TrainingPlan
from askahead.training.trainer import Dataset, Trainer


class Mean(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.guess = torch.nn.Parameter(torch.zeros(()))

    def forward(self, target):
        return ((self.guess - target) ** 2).mean()


def fit(train, dev, **settings):
    def constant(value):
        return Dataset(np.zeros(320, int), lambda rows, _: {"target": np.full(len(rows), value)})

    objective, plan = Mean(), TrainingPlan(20, 16, 0.02, lambda done: 0.9 ** int(done))
    trainer = Trainer(objective, plan, TrainingSettings(**settings))
    return objective, trainer.fit(constant(train), constant(dev), lambda done, total: None)


def test_training_stops_early_and_keeps_the_best_epoch():
    objective, result = fit(train=10.0, dev=1.0)
    best = min(epoch.dev_loss for epoch in result.epochs)
    assert 1 < result.best_epoch == len(result.epochs) - 2 < 18
    assert objective(torch.ones(1)).item() == pytest.approx(best, abs=1e-6)


def test_a_loss_that_is_not_a_number_fails_with_its_cause():
    with pytest.raises(AskaheadError, match=r"diverged.*epoch 1.*learning_rate"):
        fit(train=np.nan, dev=1.0)


def test_a_gpu_that_is_not_there_is_refused(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(Refusal, match="finds no GPU"):
        fit(1.0, 1.0, device="cuda")


@given(st.lists(st.integers(0, 300), min_size=1, max_size=200), st.integers(1, 9))
def test_batches_hold_every_row_once(lengths, size):
    batches = length_buckets(np.array(lengths), size, np.random.default_rng(0))
    assert sorted(np.concatenate(batches)) == list(range(len(lengths)))
    assert max(map(len, batches)) <= size


def test_batches_waste_little_on_padding():
    lengths = np.random.default_rng(0).integers(300, size=4096)
    batches = length_buckets(lengths, 64, np.random.default_rng(0))
    assert sum(lengths[rows].max() * len(rows) for rows in batches) < 1.1 * lengths.sum()
