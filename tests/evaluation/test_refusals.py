"""How the gate treats UNK answers on a holdout that has too few UNK labels."""

import numpy as np
import pyarrow as pa
import pytest

from askahead.evaluation.gate import judge
from askahead.evaluation.refusals import refusals_unless_judged
from askahead.records.evaluation import CANDIDATE, Comparison, Evaluation, Refusals
from askahead.records.gate_sentences import describe_failures
from askahead.scoring.metrics import Ranking
from askahead.spec.release import GateSettings

RIGHT, REFUSED, WRONG = [3, 2, 1], [2, 1, 3], [1, 2, 3]


def ranking(unk_rows):
    scores = np.array([RIGHT] * 7 + [REFUSED] * 2 + [WRONG] * (1 + unk_rows), np.float32)
    return Ranking.of([scores], ["a", "b", "UNK"], pa.array(["a"] * 10 + ["UNK"] * unk_rows))


def test_the_best_intent_leaves_unk_aside():
    found = ranking(5).summary(["accuracy", "in_scope_accuracy", "best_intent_accuracy"])
    assert found == {"accuracy": 0.8, "in_scope_accuracy": 0.7, "best_intent_accuracy": 0.9}


@pytest.mark.parametrize(
    ("unk_rows", "unk_share", "is_judged"),
    [(0, 0.2, False), (1, 0.2, False), (2, 0.2, True), (2, 0.6, False), (5, 0, False)],
)
def test_a_holdout_judges_refusals_only_if_it_has_enough_unk(unk_rows, unk_share, is_judged):
    found = refusals_unless_judged(ranking(unk_rows), unk_share)
    assert found == (None if is_judged else Refusals(unk_share=unk_share, rows=10, lost=0.2))


@pytest.mark.parametrize(
    ("lost", "rows", "passed"), [(0.26, 5_000, True), (0.28, 5_000, False), (0.28, 25, True)]
)
def test_refusals_may_cost_no_more_than_they_could_gain(lost, rows, passed):
    figures = {"candidate": 0.9, "rival": 0.1, "low": 0.7, "high": 0.9}
    evaluation = Evaluation(
        rows=100,
        metrics={CANDIDATE: {}},
        against_popularity=Comparison(rows_name="all", rows=100, metric="accuracy", **figures),
        against_live=[],
        refusals=Refusals(unk_share=0.2, rows=rows, lost=lost),
    )
    verdict = judge(evaluation, 0, GateSettings())
    assert verdict.passed == passed
    assert ("answers UNK to 28%" in "".join(describe_failures(verdict))) != passed
