"""Says which days' labels are set aside, why, and what to do about it."""

import datetime as dt
from collections.abc import Sequence

from askahead.common.wording import ANY_SPEC, day_ranges, percents, quoted, scores
from askahead.records.labels import LabelCheck, ReturnedDay, SuspectDay

_MOST_DAYS_DESCRIBED = 3
_RETURNS = {
    "confirmed": "the following days show the same change",
    "corrected": "the rows have been corrected",
    "included": "someone ran `askahead include`",
}


def describe_labels(check: LabelCheck, spec: str | None = ANY_SPEC) -> list[str]:
    """Describe the days that are newly suspect or back in use, and name the other suspect ones.

    `spec` is the spec's path in the commands to run. If it is None, there are no commands.
    """
    new = [each for each in check.suspect if each.day in check.newly_suspect]
    unexplained = [each.day for each in new[:-_MOST_DAYS_DESCRIBED]]
    sentences = [
        f"The labels of {each.day} are suspect, and are set aside. {describe_sign(each)}"
        for each in new[-_MOST_DAYS_DESCRIBED:]
    ]
    if unexplained:
        sentences.append(f"So are the labels of {day_ranges(unexplained)}.")
    if new and spec:
        sentences += describe_remedies([each.day for each in new], spec)
    if earlier := [day for day in check.suspect_days if day not in check.newly_suspect]:
        sentences.append(f"The labels of {day_ranges(earlier)} are still set aside as suspect.")
    return sentences + _describe_returns(check.returned)


def describe_sign(suspect: SuspectDay) -> str:
    """Say what is odd about a day's labels, with its figures."""
    if suspect.sign == "jump":
        usual, found = percents(suspect.usual, suspect.found)
        return (
            f"The share of {quoted(suspect.intent or '')} jumped from {usual} to {found} of "
            f"{suspect.rows:,} labels, and no change in the inputs explains that."
        )
    misfiled = f"The {suspect.rows:,} labels do not go with their rows, as if shuffled or shifted"
    if suspect.found >= suspect.usual:  # then they fit the neighbouring rows better
        return f"{misfiled}."
    usual, found = scores(suspect.usual, suspect.found)
    return f"{misfiled}: their link to the inputs fell from {usual} to {found}, where 0 is chance."


def describe_remedies(days: Sequence[dt.date], spec: str = ANY_SPEC) -> list[str]:
    """Give the commands that settle these suspect days."""
    day = days[0] if len(days) == 1 else "DATE"
    return [
        "If the labels are wrong, correct the rows, or run "
        f"`askahead exclude {spec} --from {day} --reason 'wrong labels'`.",
        f"If they are right, run `askahead include {spec} --from {day}`, or wait: a day comes "
        "back when the next two confirm a real change.",
    ]


def _describe_returns(returned: Sequence[ReturnedDay]) -> list[str]:
    return [
        f"The labels of {day_ranges(days)} are back in use, because {why}."
        for cause, why in _RETURNS.items()
        if (days := [each.day for each in returned if each.cause == cause])
    ]
