"""Drifted signals and failed checks, said as sentences."""

import datetime as dt
import math

import pytest

from askahead.common.wording import percents, scores
from askahead.evaluation.gate import judge
from askahead.records.drift import Decision, Drift, Finding, NewestLabels, Share
from askahead.records.drift_sentences import describe_drift, describe_finding, shares_to_show
from askahead.records.evaluation import Comparison, Evaluation
from askahead.records.gate_sentences import describe_failures
from askahead.records.hindsight import naming_live
from askahead.records.run import RunRecord
from askahead.spec.release import GateSettings

DAY = dt.date(2026, 3, 2)


def finding(kind, name, change, shares, **others):
    usual = {"distance": 0.3, "limit": 0.1, "drifted": True, "new_values": []}
    usual |= {"counted": 800, "counted_before": 2000}
    return Finding(
        kind=kind,
        name=name,
        change=change,
        reference_from=DAY,
        same_weekdays=False,
        shares=[Share(value=value, before=a, after=b) for value, (a, b) in shares.items()],
        **usual | others,
    )


def appeared(name):
    return finding("feature", name, "appeared", {"(absent)": (1, 0.65), "(present)": (0, 0.35)})


def drift_of(*findings, **others):
    return Drift(first_day=DAY, rows=800, views=len(findings), findings=findings, **others)


SCORE = finding("quality", "(live model)", "scores lower", {"score": (0.65, 0.26)}, metric="mrr@6")
FINDINGS = {
    "The feature 'wallet' appeared: it is in 35% of 800 rows, up from 0%.": appeared("wallet"),
    "The feature 'sale' vanished: it is in 0% of 800 rows, down from 40%.": finding(
        "feature", "sale", "vanished", {"(present)": (0.4, 0)}
    ),
    "The feature 'sale' is present more often: it is in 70% of 800 rows, up from 40%.": finding(
        "feature", "sale", "present more often", {"(present)": (0.4, 0.7)}
    ),
    "The feature 'sale' is absent more often: it is in 40% of 800 rows, down from 100%.": finding(
        "feature", "sale", "absent more often", {"(present)": (1, 0.4)}
    ),
    "The values of the feature 'tier' shifted: 'gold' rose from 20% to 55% of 800 values.": finding(
        "feature", "tier", "values shifted", {"basic": (0.8, 0.45), "gold": (0.2, 0.55)}
    ),
    "The values of the feature 'id' shifted: rare or new values rose from 10% to 40% of 800 "
    "values.": finding("feature", "id", "values shifted", {"a": (0.3, 0.2), "(other)": (0.1, 0.4)}),
    "There are new values in the feature 'tier', such as 'a', 'b' and 'c': their share rose from "
    "0.2% to 30.0% of 800 values.": finding(
        "feature", "tier", "more new values", {"(new)": (0.002, 0.3)}, new_values=[*"abcde"]
    ),
    "The mix of intents shifted: 'refund' fell from 30% to 5% of 800 labels.": finding(
        "intents", "(intents)", "values shifted", {"refund": (0.3, 0.05), "track": (0.2, 0.3)}
    ),
    "There are new intents, such as 'wallet': their share rose from 0% to 12% of 800 "
    "labels.": finding(
        "intents", "(intents)", "more new values", {"(new)": (0, 0.12)}, new_values=["wallet"]
    ),
    "The share of users with any event fell from 80% to 0% of 800 users.": finding(
        "events", "(events)", "vanished", {"(present)": (0.8, 0)}
    ),
    "The mix of user events shifted: 'pay' rose from 10% to 50% of 800 users.": finding(
        "events", "(events)", "values shifted", {"pay": (0.1, 0.5)}
    ),
    "The length of users' messages shifted: messages of over 80 characters rose from 10% to "
    "45% of 800 messages.": finding("text", "(length)", "values shifted", {"over 80": (0.1, 0.45)}),
    "The mix of topics in users' messages shifted: messages close to the intent group 'refund and "
    "2 more' rose from 10% to 45% of 800 messages.": finding(
        "text", "(meaning)", "values shifted", {"near refund and 2 more": (0.1, 0.45)}
    ),
    "The share of messages with a word that is new to the live model rose from 5% to 30% "
    "of 800 messages.": finding(
        "rate", "(unseen words)", "more frequent", {"(unseen words)": (0.05, 0.3)}
    ),
    "The share of messages that the live model labels UNK (no known intent) rose from 5% to "
    "30% of 800 messages.": finding(
        "rate", "(UNK rate)", "more frequent", {"(UNK rate)": (0.05, 0.3)}
    ),
    "Labels of earlier days are intents that the live model does not know, such as 'a'.": finding(
        "unknown", "(new intents)", "appeared", {"(new intents)": (0, 0.004)}, new_values=["a"]
    ),
    "The live model's MRR@6 fell from 0.65 to 0.26 on 800 labels.": SCORE,
    "Too few to judge the live model's MRR@6: only 2 labels.": SCORE.model_copy(
        update={"counted": 2, "drifted": False}
    ),
    "There is drift in the live model's MRR@6, but it rests on only 9 labels.": SCORE.model_copy(
        update={"counted_before": 9}
    ),
    "The live model's score fell from 0.65 to 0.26 on 800 labels.": SCORE.model_copy(
        update={"metric": None}
    ),
    "The live model's MRR@6 is 0.26 on 800 labels, and always answering with the most common "
    "recent intents would score 0.65.": SCORE.model_copy(
        update={"change": "scores below counting"}
    ),
    "No drift in the live model's MRR@6.": SCORE.model_copy(update={"drifted": False}),
    "There is drift in the feature 'tier'.": finding("feature", "tier", "something else", {}),
    "The feature '(intents)' appeared: it is in 35% of 800 rows, up from 0%.": appeared(
        "(intents)"
    ),
}


@pytest.mark.parametrize("sentence", FINDINGS)
def test_a_finding_is_said_with_its_figures(sentence):
    assert describe_finding(FINDINGS[sentence], drift_of()) == sentence


@pytest.mark.parametrize(
    "told",
    [
        finding("unknown", "(new intents)", "appeared", {"(new intents)": (0, 0.358)}),
        finding(
            "intents", "(intents)", "more new values", {"(new)": (0, 0.429)}, new_values=["wrap"]
        ),
        finding("intents", "(intents)", "values shifted", {"(other)": (0.01, 0.429)}),
    ],
)
def test_each_signal_of_a_new_intent_tells_its_share_of_all_labels(told):
    labels = NewestLabels(first_day=DAY, last_day=DAY, rows=243, unknown=61, compared=100)
    new = [Share(value="wrap", before=0, after=61 / 243)]
    drift = drift_of(told, labels=labels, new_intents=new)
    assert describe_finding(told, drift) == (
        "61 of the 243 labels of 2026-03-02 (25.1%) are intents that the live model does not "
        "know, such as 'wrap'."
    )
    assert shares_to_show(told, drift, 8) == []


def test_one_mistyped_label_does_not_explain_a_shift_to_rare_intents():
    shift = finding("intents", "(intents)", "values shifted", {"(other)": (0.1, 0.4)})
    drift = drift_of(shift, new_intents=[Share(value="refnud", before=0, after=1 / 800)])
    assert "rare or new values rose from 10% to 40% of 800 labels" in describe_finding(shift, drift)


def test_only_our_own_words_are_changed_to_name_the_live_model():
    said = "The live model's score fell: 'the live model' isn't known to the live model."
    assert naming_live(said, "v1") == (
        "Version v1's score fell: 'the live model' isn't known to version v1."
    )


def test_many_drifted_signals_make_a_short_text_that_starts_with_the_score():
    features = [appeared(f"\x1b[2J\n{number:0500}") for number in range(600)]
    sentences = describe_drift(drift_of(*features, SCORE))
    assert sentences[0] == describe_finding(SCORE, drift_of())
    assert sentences[3:] == ["598 more signals drifted."]
    assert all(len(each) < 150 and each.isprintable() for each in sentences)


def compared(rows_name="all rows", candidate=0.61, rival=0.8, spread=0.1):
    lead = candidate - rival
    figures = {"candidate": candidate, "rival": rival, "low": lead - spread, "high": lead + spread}
    return Comparison(rows_name=rows_name, rows=120, metric="accuracy", **figures)


def verdict(popularity=None, main=None, guards=(), export_error=0, **settings):
    evaluation = Evaluation(
        rows=120,
        metrics={"candidate": {"accuracy": 0.61}},
        against_popularity=popularity or compared(rival=0.2),
        against_live=[main or compared(rival=0.6), *map(compared, guards)],
    )
    return judge(evaluation, export_error, GateSettings(**settings))


FIGURES = "0.61 against 0.80 (accuracy, 120 rows)."
VERDICTS = {
    "The candidate is no better than always answering with the most common intents: "
    f"{FIGURES}": verdict(popularity=compared()),
    "The candidate is not clearly better than always answering with the most common intents: "
    "0.610 against 0.608 (accuracy, 120 rows).": verdict(popularity=compared(rival=0.608)),
    f"The candidate is worse than the live model by more than the allowed 0.02: {FIGURES}": verdict(
        main=compared()
    ),
    f"The candidate is worse than the live model: {FIGURES}": verdict(main=compared(), margin=0.5),
    "The candidate's accuracy is 0.61, below the required 0.90.": verdict(floors={"accuracy": 0.9}),
    "The candidate's UNK recall must be at least 0.5, but the holdout has no rows to measure it "
    "on.": verdict(floors={"unk_recall": 0.5}),
    "The exported model's scores differ from the trained model's by up to 0.003, and at most "
    "0.0001 is allowed.": verdict(export_error=0.003),
    "The exported model, or the trained one, gives scores that are not finite numbers.": verdict(
        export_error=math.nan
    ),
} | {
    f"The candidate is worse than the live model on {words}: {FIGURES}": verdict(guards=[stored])
    for stored, words in {
        "head intents": "common intents",
        "tail intents": "rare intents",
        "intent refund": "the intent 'refund'",
        "Region = abroad": "rows where 'Region' is 'abroad'",
        "Region is absent": "rows where 'Region' is missing",
        "Region is anything rarer": "rows where 'Region' has a rare value",
    }.items()
}


@pytest.mark.parametrize("sentence", VERDICTS)
def test_a_failed_check_is_said_once_with_its_figures(sentence):
    assert describe_failures(VERDICTS[sentence]) == [sentence]


def test_many_failed_guards_do_not_hide_another_failure():
    sentences = describe_failures(verdict(guards=map(str, range(100)), export_error=1))
    assert sentences[0].startswith("The exported model's scores differ")
    assert sentences[3:] == ["It failed 98 more checks."]


@pytest.mark.parametrize("stored", ["Drift in (live model).", describe_finding(SCORE, drift_of())])
def test_a_run_is_explained_alike_whichever_release_recorded_it(stored):
    usual = {"rule": "too_few_rows", "live_version": "v", "attempt": "", "new_rows": 0}
    record = RunRecord(
        run_id="run",
        started=dt.datetime.now(dt.UTC),
        date=DAY,
        drift=drift_of(SCORE),
        decision=Decision(retrain=False, reason=f"{stored} It waits.", **usual),
        outcome="skipped",
    )
    assert record.sentences() == [describe_finding(SCORE, drift_of()), "It waits."]
    assert record.decision_sentences(most=0) == ["1 signal drifted.", "It waits."]


def test_figures_that_differ_never_look_equal():
    assert scores(0.98996, 0.99) == ("0.98996", "0.99000")
    assert scores(0.5, 0.5) == ("0.50", "0.50")
    assert percents(0.999, 1) == ("99.9%", "100%")
