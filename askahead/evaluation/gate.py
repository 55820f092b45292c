"""The gate: the checks that a candidate must pass before it may go live."""

import math
from collections.abc import Iterator

from askahead.records.evaluation import (
    ANCHOR_CHECK,
    CANDIDATE,
    EXPORT_CHECK,
    FLOOR_CHECK,
    GUARD_CHECK,
    MARGIN_CHECK,
    PINNED_CHECK,
    PLAUSIBILITY_CHECK,
    POPULARITY_CHECK,
    REFUSAL_CHECK,
    Check,
    Evaluation,
    Verdict,
    title_of,
)
from askahead.spec.release import GateSettings

MAX_EXPORT_ERROR = 1e-4
_ALWAYS_PLAUSIBLE_LEAD = 0.25
# The largest share of their errors that a candidate is believed to remove.
_OF_LIVE_MODEL, _OF_POPULARITY = 0.8, 0.95


def plausible_ceiling(popularity: float, live_when_shipped: float | None) -> float:
    """The highest score that a candidate could reach without a leak.

    The live model counts with the score on its own holdout, since a leak flatters it too.
    """
    if live_when_shipped is None:
        mark, removed = popularity, _OF_POPULARITY
    else:
        mark, removed = live_when_shipped, _OF_LIVE_MODEL
    return min(1, mark + max(_ALWAYS_PLAUSIBLE_LEAD, removed * (1 - mark)))


def judge(evaluation: Evaluation, export_error: float, settings: GateSettings) -> Verdict:
    """Run every check on a candidate's evaluation."""
    checks = list(_checks(evaluation, export_error, settings))
    return Verdict(checks=checks, note=_note(evaluation), pinned=evaluation.pinned)


def _note(evaluation: Evaluation) -> str | None:
    if not evaluation.is_repair:
        stays = "The intents changed, so the live model stays only if it is clearly better."
        return stays if evaluation.intents_changed and evaluation.against_live else None
    return "The live model learned from days that were since corrected or set aside, so " + (
        "it stays only if it is clearly far better on the days after them."
        if evaluation.against_live
        else "the candidate was judged as a first model is."
    )


def _checks(evaluation: Evaluation, export_error: float, settings: GateSettings) -> Iterator[Check]:
    if pinned := evaluation.pinned:
        yield Check(
            name=PINNED_CHECK,
            measure=f"cases that it gets wrong, of {pinned.cases:,}",
            value=len(pinned.failures),
            must_be="≤",
            limit=0,
        )
    popularity = evaluation.against_popularity
    yield Check(
        name=POPULARITY_CHECK,
        measure=f"lower bound of the lead in {title_of(popularity.metric)}",
        value=popularity.low,
        must_be=">",
        limit=0,
        comparison=popularity,
    )
    if evaluation.against_live:
        yield from _against_live(evaluation, settings)
    if refusals := evaluation.refusals:
        noise = 2 * math.sqrt(refusals.lost * (1 - refusals.lost) / refusals.rows)
        yield Check(
            name=REFUSAL_CHECK,
            measure="share of known turns lost to UNK",
            value=refusals.lost,
            must_be="≤",
            limit=refusals.most_gained + max(settings.margin, noise),
        )
    if evaluation.plausible_up_to is not None:
        yield Check(
            name=PLAUSIBILITY_CHECK,
            measure=title_of(popularity.metric),
            value=popularity.candidate,
            must_be="≤",
            limit=evaluation.plausible_up_to,
        )
    reached = evaluation.metrics[CANDIDATE]
    for metric, floor in settings.floors.items():
        yield Check(
            name=f"{FLOOR_CHECK} {title_of(metric)}",
            measure=title_of(metric) if metric in reached else "the holdout has no rows for it",
            value=reached.get(metric, math.nan),
            must_be="≥",
            limit=floor,
        )
    yield Check(
        name=EXPORT_CHECK,
        measure="largest gap between their scores",
        value=export_error,
        must_be="≤",
        limit=MAX_EXPORT_ERROR,
    )


def _against_live(evaluation: Evaluation, settings: GateSettings) -> Iterator[Check]:
    main = evaluation.against_live[0]
    is_repair = evaluation.is_repair
    is_due = is_repair or evaluation.intents_changed  # the burden of proof is on the live model
    bound = "upper bound of the " * is_due
    yield Check(
        name=MARGIN_CHECK,
        measure=f"{bound}lead in {title_of(main.metric)}",
        value=main.high if is_due else main.lead,
        must_be="≥",
        limit=-settings.margin,
        comparison=main,
    )
    # A clear step up is always welcome, even if the anchor suits today's rows better still.
    if (earlier := evaluation.against_anchor) and not main.is_clear_win:
        yield Check(
            name=f"{ANCHOR_CHECK} {evaluation.anchor_version}",
            measure=f"{bound}lead in {title_of(earlier.metric)}",
            value=earlier.high if is_due else earlier.lead,
            must_be="≥",
            limit=-settings.margin,
            comparison=earlier,
        )
    for guard in evaluation.against_live[1:] if is_repair else evaluation.against_live:
        yield Check(
            name=f"{GUARD_CHECK} {title_of(guard.metric)} on {guard.rows_name}",
            measure="upper bound of the lead",
            value=guard.high,
            must_be="≥",
            limit=-settings.margin if is_repair else 0,
            comparison=guard,
        )
