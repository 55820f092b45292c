from kfp.dsl import Artifact, Input, Model

from askahead.components.base import component


@component
def deploy(
    night: str,
    decision: Input[Artifact],
    bundle: Input[Model],
    profile: Input[Artifact],
    evaluation: Input[Artifact],
    verdict: Input[Artifact],
) -> None:
    """Store the candidate as a version, and move the live pointer if it passed."""
    from askahead.night.steps.deploy import run

    run(
        night,
        decision=decision,
        bundle=bundle,
        profile=profile,
        evaluation=evaluation,
        verdict=verdict,
    )
