"""Says each failed check as a plain sentence with its figures.

The sentences are derived from the stored checks, so the records of earlier releases get them too.
"""

import math

from askahead.common.wording import counted, quoted, scores, shortened
from askahead.records.evaluation import (
    ALL_ROWS,
    ANCHOR_CHECK,
    COMPARED_CHECK,
    EXPORT_CHECK,
    FLOOR_CHECK,
    GUARD_CHECK,
    HEAD_INTENTS,
    MARGIN_CHECK,
    OWN_GATE_CHECK,
    PINNED_CHECK,
    PLAUSIBILITY_CHECK,
    POPULARITY_CHECK,
    REFUSAL_CHECK,
    TAIL_INTENTS,
    Check,
    Comparison,
    FailedCase,
    PinnedCases,
    Verdict,
    title_of,
)

MOST_FAILURES_DESCRIBED = 3

_SLICES = {ALL_ROWS: "all rows", HEAD_INTENTS: "common intents", TAIL_INTENTS: "rare intents"}


def describe_failures(verdict: Verdict, most: int = MOST_FAILURES_DESCRIBED) -> list[str]:
    """Return a sentence for each of the first `most` failed checks, and a count of the rest.

    Guards come last, as there may be a hundred. One that repeats the margin's figures is left out.
    """
    failures = verdict.failures
    past_margin = [check.comparison for check in failures if check.name == MARGIN_CHECK]
    guards = [check for check in failures if check.name.startswith(GUARD_CHECK)]
    ordered = [check for check in failures if not check.name.startswith(GUARD_CHECK)]
    ordered += [check for check in guards if check.comparison not in past_margin]
    sentences = []
    for check in ordered[:most]:
        sentences.append(describe_failure(check))
        if check.name == PINNED_CHECK and verdict.pinned:
            sentences += describe_cases(verdict.pinned, most)
    if ordered[most:]:
        sentences.append(f"It failed {counted(len(failures) - most, 'more check')}.")
    return sentences


def describe_cases(pinned: PinnedCases, most: int = MOST_FAILURES_DESCRIBED) -> list[str]:
    """Return a sentence for each of the first `most` failed cases, and a count of the rest."""
    sentences = [describe_case(case, pinned.within) for case in pinned.failures[:most]]
    if rest := len(pinned.failures[most:]):
        sentences.append(f"It gets {counted(rest, 'more case')} wrong.")
    return sentences


def describe_case(case: FailedCase, within: int) -> str:
    """Say what a pinned case asks for, and what the model answered."""
    where = f"Row {case.number:,} of {shortened(case.file)}"
    where += f" ({quoted(case.row)})" if case.row else ""
    wanted = quoted(case.truth) + (f" among the first {within}" if within > 1 else "")
    if case.rank is None:
        return f"{where} must get {wanted}, which the model does not know."
    got = f"has it in place {case.rank:,}" if within > 1 else f"gets {quoted(case.answer)}"
    return f"{where} must get {wanted}, but {got}."


def describe_failure(check: Check) -> str:
    """Say why the candidate failed one check."""
    if check.name == EXPORT_CHECK:
        return _export_error(check)
    if check.name == PINNED_CHECK:
        return f"The candidate gets {counted(int(check.value), 'pinned case')} wrong."
    if check.name == OWN_GATE_CHECK:
        return f"The trial changed {check.measure}, so it has not passed the spec's own gate."
    if check.name == COMPARED_CHECK:
        return (
            "The trial was not compared with the live model, which had trained on nearly all of "
            "its rows. Try a later date."
        )
    if check.name == PLAUSIBILITY_CHECK:
        reached, ceiling = scores(check.value, check.limit)
        return (
            f"The candidate's {check.measure} of {reached} is too good to be true: "
            f"above {ceiling}, an input or the history probably gives the label away."
        )
    if check.name == REFUSAL_CHECK:
        return (
            f"The candidate answers UNK to {check.value:.0%} of the turns whose intent it ranks "
            f"first. Above {check.limit:.0%}, that costs more than refusing unknown turns can gain."
        )
    if check.name.startswith(FLOOR_CHECK):
        return _below_floor(check)
    if not (found := check.comparison):
        return f"The candidate failed the check {quoted(check.name)}."
    return _lost_comparison(check, found)


def _lost_comparison(check: Check, found: Comparison) -> str:
    if check.name == POPULARITY_CHECK:
        how = "not clearly" if found.lead > 0 else "no"
        claim = f"is {how} better than always answering with the most common intents"
    elif check.name.startswith(ANCHOR_CHECK):
        claim = (
            f"is more than the allowed {abs(check.limit):g} behind "
            f"{check.name.removeprefix(ANCHOR_CHECK).strip()}, which was live earlier, "
            "so small losses are adding up"
        )
    elif check.name == MARGIN_CHECK and check.limit:
        claim = f"is worse than the live model by more than the allowed {-check.limit:g}"
    elif found.rows_name == ALL_ROWS:
        claim = "is worse than the live model"
    else:
        claim = f"is worse than the live model on {describe_slice(found.rows_name)}"
    return f"The candidate {claim}: {describe_figures(found)}."


def describe_slice(rows_name: str) -> str:
    """Put the stored name of a slice of the holdout into words that can follow "on"."""
    if rows_name in _SLICES:
        return _SLICES[rows_name]
    column, equals, value = rows_name.partition(" = ")
    if equals:
        return f"rows where {quoted(column)} is {quoted(value)}"
    for ending, words in ((" is absent", "is missing"), (" is anything rarer", "has a rare value")):
        if rows_name.endswith(ending):
            return f"rows where {quoted(rows_name.removesuffix(ending))} {words}"
    if rows_name.startswith("intent "):
        return f"the intent {quoted(rows_name.removeprefix('intent '))}"
    return shortened(rows_name)


def describe_figures(found: Comparison) -> str:
    ours, theirs = scores(found.candidate, found.rival)
    return f"{ours} against {theirs} ({title_of(found.metric)}, {counted(found.rows, 'row')})"


def _below_floor(check: Check) -> str:
    metric = check.name.removeprefix(FLOOR_CHECK).strip()
    if math.isnan(check.value):
        return (
            f"The candidate's {metric} must be at least {check.limit:g}, "
            "but the holdout has no rows to measure it on."
        )
    reached, floor = scores(check.value, check.limit)
    return f"The candidate's {metric} is {reached}, below the required {floor}."


def _export_error(check: Check) -> str:
    if not math.isfinite(check.value):
        return "The exported model, or the trained one, gives scores that are not finite numbers."
    return (
        f"The exported model's scores differ from the trained model's by up to {check.value:.3g}, "
        f"and at most {check.limit:g} is allowed."
    )
