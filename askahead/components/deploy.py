from kfp.dsl import Artifact, Dataset, Input, Model

from askahead.components.base import component


@component
def deploy(
    night: str,
    snapshot: Input[Dataset],
    decision: Input[Artifact],
    split: Input[Artifact],
    bundle: Input[Model],
    evaluation: Input[Artifact],
    verdict: Input[Artifact],
) -> None:
    """Store the candidate as a version, and move the live pointer if it passed."""
    from pathlib import Path

    from askahead.data.snapshot import Snapshot
    from askahead.data.split import Split
    from askahead.night.context import running
    from askahead.night.deploy import release, store_candidate
    from askahead.records.drift import Decision
    from askahead.records.evaluation import Evaluation, Verdict

    with running(night, "deploy") as step:
        run_id, judged = step.night.run_id, Verdict.load(verdict.path)
        version = step.record.candidate_version = store_candidate(
            step.task,
            step.store,
            run_id,
            Snapshot(snapshot.path),
            Split.load(split.path),
            Path(bundle.path),
            Evaluation.load(evaluation.path),
            judged,
        )
        if judged.passed:
            decided = Decision.load(decision.path)
            step.record.held_because = release(
                step.store, version, decided, run_id, step.spec.release
            )
        live = judged.passed and not step.record.held_because
        step.say(f"{version} is {'live' if live else 'stored, and not live'}")
