"""Whether a candidate has earned its place."""

from collections.abc import Iterator

from askahead.release.findings import CANDIDATE, Check, Evaluation, Verdict
from askahead.release.settings import GateSettings

MAX_EXPORT_ERROR = 1e-4


def judge(evaluation: Evaluation, export_error: float, settings: GateSettings) -> Verdict:
    return Verdict(checks=list(_checks(evaluation, export_error, settings)))


def _checks(evaluation: Evaluation, export_error: float, settings: GateSettings) -> Iterator[Check]:
    popularity = evaluation.against_popularity
    yield Check(
        name="Clearly beats popularity",
        measure=f"lower bound of the lead in {popularity.metric.upper()}",
        value=popularity.low,
        must_be=">",
        limit=0,
    )
    if evaluation.against_live:
        main = evaluation.against_live[0]
        yield Check(
            name="Keeps up with the live model",
            measure=f"lead in {main.metric.upper()}",
            value=main.candidate - main.rival,
            must_be="≥",
            limit=-settings.margin,
        )
    for guard in evaluation.against_live:
        yield Check(
            name=f"Not significantly worse in {guard.metric.upper()} on {guard.rows_name}",
            measure="upper bound of the lead",
            value=guard.high,
            must_be="≥",
            limit=0,
        )
    for metric, floor in settings.floors.items():
        yield Check(
            name=f"Reaches the floor for {metric.upper()}",
            measure=metric.upper(),
            value=evaluation.metrics[CANDIDATE][metric],
            must_be="≥",
            limit=floor,
        )
    yield Check(
        name="The bundle agrees with the trained model",
        measure="largest gap between their scores",
        value=export_error,
        must_be="≤",
        limit=MAX_EXPORT_ERROR,
    )
