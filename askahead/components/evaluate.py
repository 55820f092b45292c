from kfp.dsl import Artifact, Dataset, Input, Model, Output

from askahead.components.base import component


@component
def evaluate(
    night: str,
    snapshot: Input[Dataset],
    decision: Input[Artifact],
    split: Input[Artifact],
    bundle: Input[Model],
    evaluation: Output[Artifact],
) -> None:
    """Score the exported bundle, the live one and the baselines on the same holdout."""
    from contextlib import nullcontext
    from pathlib import Path

    from askahead.data.snapshot import Snapshot
    from askahead.data.split import Split
    from askahead.evaluation.evaluate import evaluate
    from askahead.night.context import running
    from askahead.records.drift import Decision
    from askahead.records.evaluation import title_of

    with running(night, "evaluate") as step:
        data, decided = Snapshot(snapshot.path), Decision.load(decision.path)
        rival = None if decided.needs_canary else decided.live_version
        with step.store.bundle(rival) if rival else nullcontext() as live:
            found = evaluate(step.task, data, Split.load(split.path), Path(bundle.path), live)
        found.save(evaluation.path)
        step.record.evaluation = found
        main = step.task.scorecard.main
        scores = ", ".join(f"{name} {metrics[main]:.3f}" for name, metrics in found.metrics.items())
        step.say(f"{title_of(main)}: {scores}")
