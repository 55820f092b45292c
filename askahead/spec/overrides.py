"""Settings that are named by dotted keys, as `--set model.dropout=0.2` names them."""

import difflib
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

from askahead.common.wording import quoted
from askahead.errors import Refusal, did_you_mean
from askahead.spec.settings import Settings
from askahead.spec.yaml_loader import read_value


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """Read each `KEY=VALUE`, where the value is YAML."""
    values: dict[str, Any] = {}
    for assignment in assignments:
        key, _, text = (part.strip() for part in assignment.partition("="))
        if not (key and text):
            raise Refusal(
                f"--set {quoted(assignment)} is not KEY=VALUE. Write it as model.dropout=0.2, "
                "with no spaces. For no value, write null."
            )
        if key in values:
            raise Refusal(f"--set has `{key}` twice. A trial tries one value, so run one for each.")
        values[key] = read_value(text, f"--set {key}")
    return values


def flattened(settings: Settings) -> dict[str, Any]:
    """Every setting, by its dotted key, as JSON would hold it."""
    values: dict[str, Any] = {}
    for name, value in settings.model_dump(mode="json").items():
        if isinstance(section := getattr(settings, name), Settings):
            values |= {f"{name}.{key}": each for key, each in flattened(section).items()}
        else:
            values[name] = value
    return values


def leaves(values: Mapping[str, Any], within: str = "") -> Iterator[tuple[str, Any]]:
    """Yield the innermost values of nested mappings, each with its dotted key."""
    for key, value in values.items():
        if isinstance(value, Mapping) and value:
            yield from leaves(value, f"{within}{key}.")
        else:
            yield f"{within}{key}", value


def setting_of(key: str, known: Collection[str]) -> str:
    """Return the known setting that a key names or, as `gate.floors.hr@6` does, reaches into."""
    for setting in known:
        if f"{key}.".startswith(f"{setting}."):
            return setting
    if inside := [setting for setting in known if setting.startswith(f"{key}.")]:
        raise Refusal(f"`{key}` is a section. Name a key in it, such as `{inside[0]}`.")
    # The section is often left out, or mistaken.
    names = {setting.rpartition(".")[2]: setting for setting in reversed([*known])}
    same_name = difflib.get_close_matches(key.rpartition(".")[2].lower(), names, 1, 0.8)
    nearby = difflib.get_close_matches(key.lower(), known, 1, 0.9)
    guess = nearby[0] if nearby else names[same_name[0]] if same_name else key
    raise Refusal(f"unknown key {quoted(key)}. {did_you_mean(guess, known)}")


def with_values(given: Mapping[str, Any], values: Mapping[str, Any]) -> dict[str, Any]:
    """Return a copy of a spec's keys in which each dotted key has its new value."""
    result = dict(given)
    for key, value in values.items():
        name, _, rest = key.partition(".")
        section = result.get(name)
        inner = section if isinstance(section, Mapping) else {}
        result[name] = with_values(inner, {rest: value}) if rest else value
    return result
