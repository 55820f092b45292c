"""What a run's record says about a trial: the settings in which it differs from the spec."""

import json

from pydantic import Field, JsonValue

from askahead.common.document import Document


class ChangedSetting(Document):
    key: str
    """The dotted key, such as `model.dropout`."""
    value: JsonValue
    in_spec: JsonValue
    """The value that the spec had when the trial ran, whether it was written there or a default."""

    def __str__(self) -> str:
        return f"{self.key}={as_yaml(self.value)}"


class Trial(Document):
    changes: list[ChangedSetting] = Field(default_factory=list)
    """Every setting that differs from the spec, including those that a `preset` changed."""


def as_yaml(value: JsonValue) -> str:
    """A setting's value on one line, as a spec or `--set` takes it."""
    return json.dumps(value, ensure_ascii=False)
