"""The base class of every section of a spec, and how its paths are resolved."""

import os
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationInfo, model_validator

from askahead.errors import did_you_mean, holds_credentials
from askahead.storage.base import in_bucket


def resolve(location: str, info: ValidationInfo) -> str:
    """Make a path absolute, starting from the spec's folder. Bucket URIs stay as they are."""
    if in_bucket(location) and holds_credentials(location):  # every run keeps a copy of the spec
        raise ValueError("leave the credentials out of the URI, and put them in the environment")
    if in_bucket(location) or not info.context:
        return location
    if "://" in location:
        raise ValueError("use a path or an s3:// or gs:// URI")
    return str((info.context["folder"] / os.path.expanduser(location)).resolve())  # noqa: PTH111


Location = Annotated[str, Field(min_length=1), AfterValidator(resolve)]
"""A local path, relative to the spec's folder, or an s3:// or gs:// URI."""


class Settings(BaseModel):
    """A section of the spec."""

    model_config = ConfigDict(
        frozen=True, use_attribute_docstrings=True, coerce_numbers_to_str=True, allow_inf_nan=False
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        if given is None:  # a YAML section whose lines are all commented out
            return {}
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(f"unknown key '{key}'. {did_you_mean(str(key), cls.model_fields)}")
        return given
