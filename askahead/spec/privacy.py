"""The spec's `privacy` section."""

from typing import get_args

from pydantic import Field, field_validator

from askahead.common.masking import MaskKind
from askahead.spec.settings import Settings


class PrivacySettings(Settings):
    mask: list[MaskKind] = Field(list(get_args(MaskKind)))
    """The kinds of private data that are replaced by a placeholder before a text, a feature or an
    event is logged, trained on or shown: any of `card`, `iban`, `email` and `phone`."""

    @field_validator("mask")
    @classmethod
    def _in_one_order(cls, kinds: list[MaskKind]) -> list[MaskKind]:
        return [kind for kind in get_args(MaskKind) if kind in kinds]
