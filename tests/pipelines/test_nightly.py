"""The shape of the nightly pipeline's graph."""

from askahead.pipelines.nightly import nightly


def test_retraining_lies_under_a_condition_and_the_report_runs_whatever_happens():
    spec = nightly.pipeline_spec
    strategy = spec.root.dag.tasks["report"].trigger_policy
    assert strategy.strategy == strategy.ALL_UPSTREAM_TASKS_COMPLETED
    night = spec.components["comp-exit-handler-1"].dag.tasks
    (branch,) = (task for task in night.values() if task.trigger_policy.condition)
    assert "detect-drift-Output" in branch.trigger_policy.condition
    assert "validate" in night["detect-drift"].dependent_tasks
    retraining = set(spec.components[branch.component_ref.name].dag.tasks)
    assert retraining == {
        "build-features",
        "pretrain",
        "cluster-intents",
        "train",
        "evaluate",
        "gate",
        "profile-model",
        "deploy",
    }
    assert "pip install" not in str(spec)
