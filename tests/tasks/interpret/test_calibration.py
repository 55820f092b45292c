import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from askahead.tasks.interpret.inference.calibration import Calibration

UNK = 9


def drawn(rows, seed=0):
    """Logits, and labels that are drawn from the probabilities that they stand for."""
    random = np.random.default_rng(seed)
    logits = random.normal(0, 4, (rows, UNK + 1)).astype(np.float32)
    logits[:, UNK] = -20
    return logits, (logits + random.gumbel(size=logits.shape)).argmax(axis=1)


@pytest.mark.parametrize("overconfidence", [0.5, 3])
def test_the_temperature_undoes_over_and_underconfidence(overconfidence):
    logits, labels = drawn(3_000)
    found = Calibration.fit(logits * overconfidence, labels, 0)
    assert found.temperature == pytest.approx(overconfidence, rel=0.1)


def test_a_few_right_answers_are_not_taken_for_certainty():
    logits = 3 * np.eye(10, dtype=np.float32)
    assert Calibration.fit(logits, np.arange(10), 0).scores(logits).max() < 0.95


@given(st.integers(0, 99), st.floats(0, 1))
def test_below_the_threshold_unk_comes_first_and_the_ranking_stands(seed, threshold):
    logits, _ = drawn(20, seed)
    plain, scores = Calibration().scores(logits), Calibration(threshold=threshold).scores(logits)
    clear = np.abs(plain.max(axis=1) - threshold) > 1e-6
    assert ((scores.argmax(axis=1) == UNK) == (plain.max(axis=1) < threshold))[clear].all()
    assert (scores[:, :UNK].argsort() == plain[:, :UNK].argsort()).all()
    assert scores.sum(axis=1) == pytest.approx(1)
