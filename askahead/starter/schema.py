"""The JSON Schema of a spec, and the reference page that is generated from it."""

import json
from collections.abc import Iterator
from typing import Any

from pydantic.json_schema import models_json_schema

from askahead.tasks.lookup import SPEC_TYPES

SCHEMA_FILE = "askahead.schema.json"

Schema = dict[str, Any]


def spec_schema() -> Schema:
    kinds = [(kind, "validation") for kind in SPEC_TYPES.values()]
    references, schema = models_json_schema(kinds, title="askahead spec")  # type: ignore[arg-type]
    for section in schema["$defs"].values():
        section["additionalProperties"] = False
        section["type"] = ["object", "null"]  # a section whose lines are all commented out
        for key in section["properties"].values():
            key.pop("title", None)
            if "description" in key:  # a docstring may span lines, and a table's cell may not
                key["description"] = " ".join(key["description"].split())
            if "$ref" in key:
                key.pop("default", None)
    by_task = [
        {"if": {"properties": {"task": {"const": task}}}, "then": references[kind, "validation"]}
        for task, kind in SPEC_TYPES.items()
    ]
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "type": "object",
        "required": ["name", "task", "data"],
        "properties": {"task": {"enum": list(SPEC_TYPES)}},
        "allOf": by_task,
    } | schema


def schema_text() -> str:
    return json.dumps(spec_schema(), indent=1, ensure_ascii=False) + "\n"


def reference() -> str:
    """Return a Markdown table for each section of a spec. Shared sections appear once."""
    schema = spec_schema()
    sections: dict[str, dict[str, Schema]] = {}
    for rule in schema["allOf"]:
        task = rule["if"]["properties"]["task"]["const"]
        for path, keys in _sections(schema, rule["then"], ""):
            sections.setdefault(path, {})[task] = keys
    parts = []
    for path, by_task in sections.items():
        first, *others = by_task.values()
        if others and all(keys.keys() == first.keys() for keys in others):
            parts.append(_table(path or "Top level", by_task))
        else:
            parts += [_table(f"{path} for {task}", {task: keys}) for task, keys in by_task.items()]
    return "\n".join(parts)


def _sections(schema: Schema, reference: Schema, path: str) -> Iterator[tuple[str, Schema]]:
    keys = schema["$defs"][reference["$ref"].rpartition("/")[2]]["properties"]
    yield path, {name: key for name, key in keys.items() if "$ref" not in key}
    for name, key in keys.items():
        if "$ref" in key:
            yield from _sections(schema, key, f"{path}.{name}".lstrip("."))


def _table(title: str, by_task: dict[str, Schema]) -> str:
    lines = [f"## {title}\n", "| key | default | meaning |", "|---|---|---|"]
    for name, key in next(iter(by_task.values())).items():
        defaults = {task: _default(keys[name]) for task, keys in by_task.items()}
        first, *_ = defaults.values()
        others = [
            f"{each or 'none'} for `{task}`" for task, each in defaults.items() if each != first
        ]
        meanings = dict.fromkeys(keys[name].get("description") for keys in by_task.values())
        choices = [each for option in key.get("anyOf", [key]) for each in option.get("enum", [])]
        meaning = " ".join(filter(None, meanings)).replace("|", "\\|")
        if not all(f"`{each}`" in meaning for each in choices):
            meaning += f" One of {', '.join(f'`{each}`' for each in choices)}."
        lines.append(f"| `{name}` | {'; '.join([first, *others])} | {meaning} |")
    return "\n".join([*lines, ""])


def _default(key: Schema) -> str:
    default = key.get("default")
    return "" if default in (None, [], {}) else f"`{json.dumps(default)}`".replace('"', "")
