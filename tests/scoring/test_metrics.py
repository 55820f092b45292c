import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score, f1_score

from askahead.scoring.metrics import Ranking, top_intents

INTENTS = list("abcdefgh")


def test_metrics_by_hand_with_an_unknown_label_as_a_miss():
    scores = np.tile(-np.arange(8.0), (4, 1))
    ranking = Ranking.of([scores[:1], scores[1:]], INTENTS, pa.array(["a", "b", "h", "new"]))
    assert ranking.summary(["hr@1", "hr@6", "mrr@6", "mrr", "map"]) == pytest.approx(
        {"hr@1": 1 / 4, "hr@6": 2 / 4, "mrr@6": 1.5 / 4, "mrr": 1.625 / 4, "map": 0.75 / 4}
    )


def test_scores_that_are_not_numbers_are_misses():
    assert Ranking.of([np.full((1, 8), np.nan)], INTENTS, pa.array(["a"])).per_row("hr@6") == [0]


@given(st.integers(0, 999))
def test_ranks_agree_with_predictions_and_map_with_scikit_learn(seed):
    random = np.random.default_rng(seed)
    scores, labels = random.integers(4, size=(30, 8)).astype(float), random.integers(8, size=30)
    ranking = Ranking.of([scores], INTENTS, pa.array(np.array(INTENTS)[labels]))
    assert list(ranking.ranks - 1) == list((top_intents(scores, 8) == labels[:, None]).argmax(1))
    expected = [average_precision_score(labels == c, scores[:, c]) for c in np.unique(labels)]
    assert ranking.summary(["map"])["map"] == pytest.approx(np.mean(expected))


@given(st.integers(0, 999))
def test_the_metrics_of_answers_agree_with_scikit_learn(seed):
    random, intents = np.random.default_rng(seed), np.array([*"abcde", "UNK"])
    scores, truth = (
        random.random((30, 6)),
        np.append(random.choice([*"abc", "new"], 25), ["UNK"] * 5),
    )
    answers = intents[scores.argmax(axis=1)]
    expected = {
        "accuracy": (answers == truth).mean(),
        "in_scope_accuracy": (answers == truth)[:25].mean(),
        "unk_recall": (answers == truth)[25:].mean(),
        "macro_f1": f1_score(truth, answers, average="macro"),
        "weighted_f1": f1_score(truth, answers, average="weighted"),
    }
    ranking = Ranking.of([scores], intents.tolist(), pa.array(truth))
    assert ranking.summary(expected) == pytest.approx(expected)
