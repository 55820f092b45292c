import tracemalloc

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score, f1_score

from askahead.data.snapshot import Table
from askahead.scoring.metrics import Ranking, top_intents
from askahead.scoring.scorer import in_batches, rank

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


@given(st.integers(0, 999))
def test_the_top_of_many_intents_is_in_the_order_of_a_stable_sort(seed):
    random = np.random.default_rng(seed)
    scores = random.choice([0, 0.25, 0.5, 1, np.nan], (9, 300), p=[0.9, 0.03, 0.01, 0.01, 0.05])
    assert (top_intents(scores, 6) == np.argsort(-scores, kind="stable")[:, :6]).all()


class RandomScorer:
    """Scores with many ties, which are the same whenever they are computed."""

    def __init__(self, intents):
        self.intents = list(map(str, range(intents)))

    def scores(self, table, rows, snapshot):
        for batch in in_batches(rows, 100):
            shape = len(batch), len(self.intents)
            yield np.random.default_rng(batch[0]).integers(50, size=shape).astype("f4")


def labelled(folder, labels):
    pq.write_table(pa.table({"intent": labels.astype(str)}), folder / "rows.parquet")
    return Table(folder / "rows.parquet"), np.arange(len(labels))


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr("askahead.scoring.metrics._MOST_SCORES_KEPT", 1_000)
    monkeypatch.setattr("askahead.scoring.average_precision._SCORES_AT_ONCE", 200_000)


@pytest.mark.usefixtures("small_blocks")
def test_map_is_exact_when_the_scores_are_too_many_to_keep(tmp_path):
    scorer, labels = RandomScorer(40), np.random.default_rng(0).integers(41, size=12_345)
    table, rows = labelled(tmp_path, labels)
    scores = np.concatenate(list(scorer.scores(table, rows, None)))
    expected = [average_precision_score(labels == c, scores[:, c]) for c in range(40)]
    found = rank(scorer, table, rows, None).summary(["map"])["map"]
    assert found == pytest.approx(sum(expected) / 41, abs=1e-12)


@pytest.mark.usefixtures("small_blocks")
def test_memory_does_not_grow_with_rows_times_intents(tmp_path):
    def peak(count):
        table, rows = labelled(tmp_path, np.arange(count) % 500)
        tracemalloc.start()
        rank(RandomScorer(500), table, rows, None).summary(["mrr", "map", "macro_f1"])
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    assert (peak(10_000) - peak(2_000)) / 8_000 < 200  # bytes a row, whose scores take 2,000
