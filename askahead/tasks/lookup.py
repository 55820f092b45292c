"""Validates a spec and builds the task that it names."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from askahead.errors import Refusal, did_you_mean
from askahead.protocols.task import Task
from askahead.spec.base import Spec
from askahead.spec.yaml_loader import read_spec_file
from askahead.tasks.interpret.spec import InterpretSpec
from askahead.tasks.interpret.task import interpret_task
from askahead.tasks.suggest.spec import SuggestSpec
from askahead.tasks.suggest.task import suggest_task

_TASKS: dict[str, tuple[type[Spec], Callable[[Any], Task]]] = {
    "suggest": (SuggestSpec, suggest_task),
    "interpret": (InterpretSpec, interpret_task),
}
SPEC_TYPES = {name: spec_type for name, (spec_type, _) in _TASKS.items()}


def load_task(path: Path) -> Task:
    """Read a spec file and build its task."""
    given = read_spec_file(path)
    try:
        return task_from(given, path.absolute().parent)
    except Refusal as error:
        raise Refusal(f"In {path}: {error}") from error


def task_from(given: Mapping[str, Any], folder: Path | None = None) -> Task:
    """Build a task from a spec's keys. Relative paths are resolved from `folder`."""
    name = str(given.get("task", "suggest"))
    if name not in _TASKS:
        raise Refusal(f"unknown task '{name}'. {did_you_mean(name, _TASKS)}")
    try:
        spec = SPEC_TYPES[name].model_validate(given, context=folder and {"folder": folder})
    except ValidationError as error:
        raise Refusal(" ".join(map(_describe, error.errors()))) from error
    task = task_of(spec)
    _check_names(task)
    return task


def task_of(spec: Spec) -> Task:
    """Build the task of a spec that has been validated."""
    return _TASKS[spec.task][1](spec)


def _describe(problem: Mapping[str, Any]) -> str:
    """Turn one of pydantic's validation errors into a sentence that names the key."""
    key = ".".join(map(str, problem["loc"]))
    if problem["type"] == "missing":
        return f"the key `{key}` is missing. Add it."
    message = problem["msg"].removeprefix("Value error, ")
    if problem["type"] == "model_type":
        message = "this is a section, with keys of its own under it"
    ending = "" if message.endswith((".", "?")) else "."
    return (f"`{key}`: " if key else "") + message + ending


def _check_names(task: Task) -> None:
    """Refuse keys under `columns` and `gate.floors` that the task does not know."""
    columns = [
        name
        for schema, *_ in task.sources
        for column in schema.columns
        for name in (column, f"{schema.name}.{column}")
    ]
    sections: dict[str, tuple[Mapping[str, object], list[str]]] = {
        "columns": (task.spec.columns, list(dict.fromkeys(columns))),
        "gate.floors": (task.spec.gate.floors, task.scorecard.shown),
    }
    for section, (given, known) in sections.items():
        for key in given:
            if key not in known:
                raise Refusal(f"`{section}`: unknown key '{key}'. {did_you_mean(key, known)}")
