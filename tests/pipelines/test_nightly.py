"""The shape of the nightly pipeline's graph."""

import ast
import graphlib
import itertools

import pytest

from askahead.pipelines.nightly import nightly
from testkit.pipeline import PIPELINE, component_of, dependencies_of, source_of

COMPONENTS = {name: each for name, each in PIPELINE["components"].items() if "dag" not in each}


def steps_in(dag):
    """The steps in the order in which they run. It fails if two of them could run at once."""
    waits_for = dependencies_of(dag)
    order = list(graphlib.TopologicalSorter(waits_for).static_order())
    for earlier, later in itertools.pairwise(order):
        assert earlier in waits_for[later], f"{earlier} and {later} could run at once"
    for name in order:
        component = component_of(dag["tasks"][name])
        yield from steps_in(component["dag"]) if "dag" in component else [name]


def test_retraining_lies_under_a_condition_and_the_report_runs_whatever_happens():
    spec = nightly.pipeline_spec
    strategy = spec.root.dag.tasks["report"].trigger_policy
    assert strategy.strategy == strategy.ALL_UPSTREAM_TASKS_COMPLETED
    checks = spec.components[spec.root.dag.tasks["exit-handler-1"].component_ref.name].dag.tasks
    assert "validate" in checks["check-labels"].dependent_tasks
    assert checks["update-model"].dependent_tasks == ["begin", "check-labels"]
    update = spec.components["comp-update-model"].dag.tasks
    assert update["refresh-memory"].trigger_policy.strategy == strategy.strategy
    night = spec.components[update["exit-handler-1"].component_ref.name].dag.tasks
    (branch,) = (task for task in night.values() if task.trigger_policy.condition)
    assert "detect-drift-Output" in branch.trigger_policy.condition
    assert "detect-drift" in night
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


def test_steps_run_one_at_a_time_since_each_rewrites_the_runs_record():
    steps = list(steps_in(PIPELINE["root"]["dag"]))
    assert sorted(f"comp-{step}" for step in steps) == sorted(COMPONENTS)
    assert (steps[0], steps[-1]) == ("begin", "report")
    assert steps[-3:-1] == ["deploy", "refresh-memory"]
    assert steps.index("settle-canary") < steps.index("detect-drift")


def test_no_two_steps_give_an_artifact_the_same_name():
    """The test kit's runner keeps them all in one folder."""
    outputs = (each.get("outputDefinitions", {}) for each in COMPONENTS.values())
    names = [name for each in outputs for name in each.get("artifacts", {})]
    assert len(names) == len(set(names))


@pytest.mark.parametrize("component", sorted(COMPONENTS))
def test_a_components_body_is_one_call_into_the_night_package(component):
    _, source = source_of(COMPONENTS[component])
    (function,) = (node for node in ast.parse(source).body if isinstance(node, ast.FunctionDef))
    assert ast.get_docstring(function)
    _, imported, statement = function.body
    assert imported.module.startswith("askahead.night.")
    (entry,) = imported.names
    call = statement.value
    if isinstance(call.func, ast.Attribute):  # a result that KFP can pass on only as text
        assert call.func.attr == "model_dump_json"
        call = call.func.value
    assert call.func.id == entry.name
    arguments = [*call.args, *(keyword.value for keyword in call.keywords)]
    passed = [ast.unparse(each).removesuffix(".metadata") for each in arguments]
    assert sorted(passed) == sorted(parameter.arg for parameter in function.args.args)
    assert all(keyword.arg == keyword.value.id for keyword in call.keywords)
