"""The base class of the JSON files that askahead writes."""

from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict
from pydantic_core import to_json


class Document(BaseModel):
    """A JSON file that one step writes and a later step, or a later night, reads."""

    # An alias is the key under which a released format stores a field.
    model_config = ConfigDict(
        ser_json_inf_nan="strings", validate_by_name=True, serialize_by_alias=True
    )

    def save(self, path: Path | str) -> None:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_bytes(self.to_bytes())

    def to_bytes(self) -> bytes:
        return self.model_dump_json().encode()

    @classmethod
    def load(cls, path: Path | str) -> Self:
        return cls.model_validate_json(Path(path).read_bytes())


def as_json(value: object) -> str:
    """Compact and strictly valid JSON, in which a number that is not finite becomes null."""
    return to_json(value, inf_nan_mode="null").decode()
