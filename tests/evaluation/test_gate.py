"""The gate's checks, on evaluations that are made by hand."""

from math import nan

import pytest

from askahead.evaluation.gate import MAX_EXPORT_ERROR, judge, plausible_ceiling
from askahead.records.evaluation import CANDIDATE, LIVE, Comparison, Evaluation
from askahead.spec.release import GateSettings

CHECKS = ["popularity", "margin", "all rows", "rare intents", "floor", "export"]


def lead(by, low, high):
    return Comparison(
        rows_name="some", rows=500, metric="hr@1", candidate=by, rival=0, low=low, high=high
    )


AHEAD = lead(0.1, 0.05, 0.15)


def verdict(popularity=AHEAD, live=(AHEAD, AHEAD), reached=0.6, export_error=0, **settings):
    evaluation = Evaluation(
        rows=500,
        metrics={CANDIDATE: {"hr@1": reached}, LIVE: {"hr@1": 0.9, "hr@6": 0.9}},
        against_popularity=popularity,
        against_live=list(live),
    )
    return judge(evaluation, export_error, GateSettings(**{"floors": {"hr@1": 0.5}} | settings))


CASES = {
    "better throughout": ({}, []),
    "barely but clearly above popularity": ({"popularity": lead(0.1, 0.001, 0.2)}, []),
    "not clearly above popularity": ({"popularity": lead(0.1, 0, 0.2)}, ["popularity"]),
    "behind by the margin": ({"live": [lead(-0.02, -0.1, 0.06), AHEAD]}, []),
    "behind by more": ({"live": [lead(-0.021, -0.1, 0.06), AHEAD]}, ["margin"]),
    "within a wider margin": ({"live": [lead(-0.04, -0.1, 0.02), AHEAD], "margin": 0.05}, []),
    "within the margin but surely": ({"live": [lead(-0.01, -0.02, -0.001), AHEAD]}, ["all rows"]),
    "far behind on a slice but unsurely": ({"live": [AHEAD, lead(-0.3, -0.6, 0)]}, []),
    "surely behind on a slice": ({"live": [AHEAD, lead(-0.1, -0.2, -0.001)]}, ["rare intents"]),
    "at the floor": ({"reached": 0.5}, []),
    "under the floor": ({"reached": 0.499}, ["floor"]),
    "a floor that was not measured": ({"floors": {"hr@6": 0}}, ["floor"]),
    "the largest export error": ({"export_error": MAX_EXPORT_ERROR}, []),
    "a larger one": ({"export_error": MAX_EXPORT_ERROR * 1.01}, ["export"]),
    "nothing is a number": (
        {
            "popularity": lead(nan, nan, nan),
            "live": [lead(nan, nan, nan)] * 2,
            "reached": nan,
            "export_error": nan,
        },
        CHECKS,
    ),
}


@pytest.mark.parametrize(("given", "failed"), CASES.values(), ids=CASES)
def test_a_candidate_fails_just_the_checks_that_it_should(given, failed):
    judged = verdict(**given)
    checks = zip(CHECKS, judged.checks, strict=True)
    assert [name for name, check in checks if not check.passed] == failed
    assert judged.passed == (not failed)


@pytest.mark.parametrize(("high", "passed"), [(-0.02, True), (-0.021, False)])
def test_a_model_that_needs_repair_stays_only_if_it_is_clearly_far_better(high, passed):
    evaluation = Evaluation(
        rows=500,
        metrics={CANDIDATE: {}},
        against_popularity=AHEAD,
        against_live=[lead(-0.05, -0.08, high)],
        is_repair=True,
    )
    judged = judge(evaluation, 0, GateSettings())
    assert judged.passed == passed
    assert "corrected or set aside" in judged.note


@pytest.mark.parametrize(("low", "passed"), [(0.05, True), (-0.05, False)])
def test_a_first_model_need_only_beat_popularity_and_export_well(low, passed):
    judged = verdict(lead(0.1, low, 0.2), live=[], floors={})
    assert ([check.passed for check in judged.checks], judged.passed) == ([passed, True], passed)


@pytest.mark.parametrize(
    ("score", "live_when_shipped", "believed"),
    [
        (0.982, 0.44, False),
        (0.85, 0.44, True),
        (0.982, None, False),
        (0.93, None, True),
        (1.0, 0.8, True),
    ],
)
def test_a_lead_that_is_too_good_to_be_true_fails(score, live_when_shipped, believed):
    evaluation = Evaluation(
        rows=500,
        metrics={CANDIDATE: {}},
        against_popularity=lead(score, 0.3, 0.7),
        against_live=[],
        plausible_up_to=plausible_ceiling(0.37, live_when_shipped),
    )
    assert judge(evaluation, 0, GateSettings()).passed == believed


@pytest.mark.parametrize(("high", "passed"), [(0.01, True), (-0.001, False)])
def test_after_the_intents_changed_the_live_model_stays_only_if_clearly_better(high, passed):
    behind = lead(-0.05, -0.1, high)
    rivals = {"against_popularity": AHEAD, "against_live": [behind], "against_anchor": behind}
    evaluation = Evaluation(rows=500, metrics={CANDIDATE: {}}, intents_changed=True, **rivals)
    assert judge(evaluation, 0, GateSettings()).passed == passed
