"""The spec's `gate`, `release` and `retention` sections."""

from typing import Annotated, Literal

from pydantic import Field

from askahead.spec.settings import Settings


class GateSettings(Settings):
    margin: float = Field(0.02, ge=0, le=1)
    """How far the main metric may lie below the live model's."""
    significance: float = Field(0.025, gt=0, lt=0.5)
    """The chance that noise alone is taken for "clearly better" or "significantly worse"."""
    slices: list[str] = Field([], max_length=50)
    """Up to 50 columns. No value of theirs may get significantly worse."""
    floors: dict[str, Annotated[float, Field(ge=0, le=1)]] = Field({})
    """The least that a metric must reach: `{hr@6: 0.5}`."""
    min_rows: int = Field(100, ge=10)
    """The smallest holdout to judge by."""
    own_labels: Literal["impartial", "clicks"] = "impartial"
    """`clicks` if your tables' labels are clicks on what the live model showed."""


class ReleaseSettings(Settings):
    approval: Literal["automatic", "manual"] = "automatic"
    """`automatic`, or `manual` to hold every passing candidate for a person to promote."""
    canary_share: float = Field(0.1, gt=0, lt=1)
    """Of the users, in a canary."""
    canary_days: float = Field(14, gt=0, le=3650)
    """A canary that is still unsettled then goes live only if it is within `gate.margin`."""


class RetentionSettings(Settings):
    versions: int = Field(10, ge=1)
    """How many rollbacks stay possible, and how many rejected or withdrawn versions are kept."""
    runs: int = Field(90, ge=1)
    """How many of the last runs keep their log, and Evidently's and Great Expectations' pages."""
