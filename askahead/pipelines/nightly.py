"""One night: ingest, validate, detect drift and, only if that calls for it, retrain."""

from kfp import dsl

from askahead.components.begin import begin
from askahead.components.build_features import build_features
from askahead.components.cluster_intents import cluster_intents
from askahead.components.deploy import deploy
from askahead.components.detect_drift import detect_drift
from askahead.components.evaluate import evaluate
from askahead.components.gate import gate
from askahead.components.ingest import ingest
from askahead.components.pretrain import pretrain
from askahead.components.report import report
from askahead.components.settle_canary import settle_canary
from askahead.components.train import train
from askahead.components.validate import validate


@dsl.pipeline(name="askahead-nightly")
def nightly(spec: str, date: str, force: bool, run_id: str, due_at: str) -> None:
    run = {"spec": spec, "run_id": run_id, "job": dsl.PIPELINE_JOB_ID_PLACEHOLDER}
    with dsl.ExitHandler(report(**run)):
        night = begin(**run, date=date, force=force, due_at=due_at).output
        settled = settle_canary(night=night)
        snapshot = ingest(night=night).after(settled).outputs["snapshot"]
        validated = validate(night=night, snapshot=snapshot)
        drift = detect_drift(night=night, snapshot=snapshot).after(validated)
        tonight = {"night": night, "snapshot": snapshot, "decision": drift.outputs["decision"]}

        # On the return value: the local runner silently skips an If on a named output.
        with dsl.If(drift.outputs["Output"] == True, name="retrain"):  # noqa: E712
            built = build_features(**tonight).outputs
            given = {"night": night, "features": built["features"]}
            encoder = pretrain(**given).outputs["encoder"]
            tree = cluster_intents(**given, encoder=encoder).outputs["tree"]
            trained = train(**given, encoder=encoder, tree=tree).outputs
            candidate = {**tonight, "split": built["split"], "bundle": trained["bundle"]}
            evaluation = evaluate(**candidate).outputs["evaluation"]
            verdict = gate(night=night, evaluation=evaluation, training=trained["training"]).output
            deploy(**candidate, evaluation=evaluation, verdict=verdict)
