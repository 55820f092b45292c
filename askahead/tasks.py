"""From a spec file to its task."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from askahead.errors import Refusal, did_you_mean
from askahead.interpret.spec import InterpretSpec
from askahead.interpret.task import InterpretTask
from askahead.spec import Spec
from askahead.suggest.spec import SuggestSpec
from askahead.suggest.task import SuggestTask
from askahead.task import Task

MAX_SPEC_BYTES = 1_000_000

_TASKS: dict[str, tuple[type[Spec], Callable[[Any], Task]]] = {
    "suggest": (SuggestSpec, SuggestTask),
    "interpret": (InterpretSpec, InterpretTask),
}
SPEC_TYPES = {name: spec_type for name, (spec_type, _) in _TASKS.items()}


class _SpecLoader(yaml.SafeLoader):
    """Refuses a repeated key, which YAML would let silently undo the first."""

    def construct_document(self, node: yaml.Node) -> Any:
        if _unfolded_size(node, {}) > MAX_SPEC_BYTES:
            raise yaml.YAMLError("its aliases unfold to over a million values, which is the limit.")
        return super().construct_document(node)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    problem = f"the key '{key.value}' is given twice"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def _unfolded_size(node: yaml.Node, known: dict[yaml.Node, int]) -> int:
    if node not in known:
        parts = node.value if isinstance(node, yaml.SequenceNode) else []
        if isinstance(node, yaml.MappingNode):
            parts = [part for pair in node.value for part in pair]
        known[node] = 1 + sum(_unfolded_size(part, known) for part in parts)
    return known[node]


def load_task(path: Path) -> Task:
    try:
        if path.stat().st_size > MAX_SPEC_BYTES:
            raise Refusal(f"{path} is over 1 MB, too large for a spec. Give the YAML file's path.")
        with path.open("rb") as file:
            given = yaml.load(file, _SpecLoader)
    except OSError as error:
        raise Refusal(
            f"The spec {path} cannot be read: {error.strerror}. Give the path of a YAML spec."
        ) from error
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        raise Refusal(f"Mend the YAML of {path}: {' '.join(str(error).split())}") from error
    if not isinstance(given, dict):
        raise Refusal(f"{path} is not a spec. A spec has the keys `name`, `task` and `data`.")
    try:
        return task_from(given, path.absolute().parent)
    except Refusal as error:
        raise Refusal(f"In {path}: {error}") from error


def task_from(given: Mapping[str, Any], folder: Path | None = None) -> Task:
    """Relative paths are taken from `folder`."""
    name = str(given.get("task", "suggest"))
    if name not in _TASKS:
        raise Refusal(f"unknown task '{name}'. {did_you_mean(name, _TASKS)}")
    spec_type, task_type = _TASKS[name]
    try:
        spec = spec_type.model_validate(given, context=folder and {"folder": folder})
    except ValidationError as error:
        raise Refusal(" ".join(map(_describe, error.errors()))) from error
    task = task_type(spec)
    _check_names(task)
    return task


def _describe(problem: Mapping[str, Any]) -> str:
    key = ".".join(map(str, problem["loc"]))
    if problem["type"] == "missing":
        return f"the key `{key}` is missing. Add it."
    message = problem["msg"].removeprefix("Value error, ")
    if problem["type"] == "model_type":
        message = "this is a section, with keys of its own under it"
    ending = "" if message.endswith((".", "?")) else "."
    return (f"`{key}`: " if key else "") + message + ending


def _check_names(task: Task) -> None:
    """Sections whose keys the task defines."""
    columns = [
        name
        for schema, _ in task.sources()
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
