"""What a run's record says about a trial: the settings in which it differs from the spec."""

import json
from collections.abc import Mapping
from typing import Any

from pydantic import Field, JsonValue

from askahead.common.document import Document
from askahead.common.wording import joined
from askahead.spec.overrides import with_values


class ChangedSetting(Document):
    key: str
    """The dotted key, such as `model.dropout`."""
    value: JsonValue
    in_spec: JsonValue
    """The value that the spec had when the trial ran, whether it was written there or a default."""

    def __str__(self) -> str:
        return f"{self.key}={as_yaml(self.value)}"

    @property
    def may_ease_gate(self) -> bool:
        """Whether a candidate could pass with this value, and fail with the spec's.

        Even one more slice could let it, since the slices share one significance level.
        """
        tried: Any = self.value
        usual: Any = self.in_spec
        if self.key == "gate.margin":
            return tried > usual
        if self.key == "gate.floors":
            return any(tried.get(metric, -1) < floor for metric, floor in usual.items())
        return self.key.startswith("gate.") or self.key == "features.not_leaks"


class Trial(Document):
    given: dict[str, JsonValue] = Field(default_factory=dict)
    """The settings that were asked for, by dotted key."""
    changes: list[ChangedSetting] = Field(default_factory=list)
    """Every setting that differs from the spec, including those that a `preset` changed."""
    spec_fingerprint: str = ""
    """The fingerprint that the spec had without these changes."""

    def undone(self, spec: Mapping[str, Any]) -> dict[str, Any]:
        """Turn the keys of the trial's spec back into those of the spec that it started from."""
        return with_values(spec, {change.key: change.in_spec for change in self.changes})

    @property
    def easing(self) -> list[str]:
        """The keys by which the trial's gate may be easier to pass than the spec's."""
        return [change.key for change in self.changes if change.may_ease_gate]

    def describe(self) -> str:
        if not self.changes:
            return "This is a trial of the spec as it stands."
        given = [f"{key}={as_yaml(value)}" for key, value in self.given.items()]
        return f"This is a trial of {joined(given)}."


def as_yaml(value: JsonValue) -> str:
    """A setting's value on one line, as a spec or `--set` takes it."""
    return json.dumps(value, ensure_ascii=False)
