"""What a night says about suspect days."""

import datetime as dt

from hypothesis import given
from hypothesis import strategies as st

from askahead.common.wording import day_ranges
from askahead.records.drift import Decision
from askahead.records.label_sentences import describe_sign
from askahead.records.labels import LabelCheck, ReturnedDay, SuspectDay
from askahead.records.run import Failure, RunRecord
from testkit.shop import day

QUIET = Decision(
    retrain=False, rule="quiet", reason="Nothing drifted.", live_version="v", attempt="", new_rows=0
)


def jump(number):
    return SuspectDay(day=day(number), sign="jump", rows=800, intent="other", usual=0, found=0.4)


def night(number, **labels):
    return RunRecord(
        run_id="r",
        started=dt.datetime.now(dt.UTC),
        date=day(number),
        labels=LabelCheck(**labels),
        decision=QUIET,
        outcome="skipped",
    )


def test_a_new_suspect_day_is_told_with_its_cause_and_the_commands():
    record = night(7, suspect=[jump(7)], newly_suspect=[day(7)])
    cause, if_wrong, if_right, drift = record.sentences(spec="shop.yaml")
    assert cause.startswith("The labels of 2026-03-09 are suspect, and are set aside.")
    assert "'other' jumped from 0% to 40% of 800 labels" in cause
    assert "`askahead exclude shop.yaml --from 2026-03-09 --reason 'wrong labels'`" in if_wrong
    assert "`askahead include shop.yaml --from 2026-03-09`" in if_right
    assert drift == "Nothing drifted in the rest of the data."
    assert record.sentences(spec=None) == [cause, drift]
    record.failure = Failure(message="The disk is full.")
    assert record.sentences(spec=None) == ["The disk is full.", cause]


def test_an_earlier_suspect_day_is_only_named_and_is_recent_for_a_week():
    returned = [ReturnedDay(day=day(n), cause="confirmed") for n in (9, 10)]
    assert night(11, suspect=[jump(7)], returned=returned).sentences() == [
        "The labels of 2026-03-09 are still set aside as suspect.",
        "The labels of 2026-03-11 to 2026-03-12 are back in use, because the following days show "
        "the same change.",
        "Nothing drifted.",
    ]
    assert night(13, suspect=[jump(7)]).recent_suspect_days == [day(7)]
    assert night(14, suspect=[jump(7)]).recent_suspect_days == []
    assert night(50, suspect=[jump(7)], newly_suspect=[day(7)]).recent_suspect_days == [day(7)]


@given(st.sets(st.integers(0, 90), min_size=1))
def test_many_suspect_days_still_fit_in_a_chat_message(numbers):
    days = [day(n) for n in sorted(numbers)]
    explanation = night(90, suspect=[*map(jump, sorted(numbers))], newly_suspect=days).explanation
    assert str(days[0]) in explanation
    assert str(days[-1]) in explanation
    assert len(explanation) < 1_200


def test_a_link_that_did_not_fall_is_not_said_to_have():
    shifted = SuspectDay(day=day(7), sign="link", rows=90, usual=0.1, found=0.12)
    assert describe_sign(shifted).endswith("as if shuffled or shifted.")


def test_days_are_written_as_ranges():
    assert day_ranges(map(day, [3, 0, 1])) == "2026-03-02 to 2026-03-03 and 2026-03-05"
    assert day_ranges(map(day, range(0, 16, 2))).endswith("and 2 earlier days since 2026-03-02")
