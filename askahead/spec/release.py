"""The spec's `gate`, `release` and `retention` sections."""

from typing import Annotated, Literal

from pydantic import Field

from askahead.spec.settings import Location, Settings


class GateSettings(Settings):
    margin: float = Field(0.02, ge=0, le=1)
    """How far the candidate's main metric (MRR@6 for `suggest`, accuracy for `interpret`) may
    fall below the live model's, or below its anchor's, as an absolute difference."""
    significance: float = Field(0.025, gt=0, lt=0.5)
    """The one-sided significance level for calling a candidate clearly better or significantly
    worse: the probability that noise alone gives that verdict."""
    slices: list[str] = Field([], max_length=50)
    """Up to 50 columns to slice the holdout by. A candidate is rejected if it is significantly
    worse than the live model on any slice."""
    floors: dict[str, Annotated[float, Field(ge=0, le=1)]] = Field({})
    """The minimum value that a candidate must reach on each named metric, such as `{hr@6: 0.5}`."""
    must_pass: Location | None = None
    """A table of the task's kind, with labels, that every candidate must get right: first for
    `interpret`, and among the first six for `suggest`. It is never trained on."""
    min_rows: int = Field(100, ge=10)
    """The minimum number of labelled rows in the holdout on which a candidate is judged."""
    own_labels: Literal["impartial", "clicks"] = "impartial"
    """Where the labels in your own tables come from: `impartial` if they are independent of the
    model, or `clicks` if they are clicks on what the live model showed, which favour it."""


class ReleaseSettings(Settings):
    approval: Literal["automatic", "manual"] = "automatic"
    """How a candidate that passes the gate goes live: `automatic` needs no approval, and
    `manual` holds it until a person promotes it."""
    canary_share: float = Field(0.1, gt=0, lt=1)
    """The fraction of users who are sent to the canary."""
    canary_days: float = Field(14, gt=0, le=3650)
    """The number of days after which an undecided canary is settled. It then goes live only if
    it is shown to be within `gate.margin` of the live model."""


class RetentionSettings(Settings):
    versions: int = Field(10, ge=1)
    """The number of previously live versions that are kept for rollbacks. The same number of
    rejected candidates is kept, of withdrawn or rolled-back versions, and of trials. A trial
    also stays for at least 14 days."""
    runs: int = Field(90, ge=1)
    """The number of most recent nights that keep their log, their example texts, and their
    Evidently and Great Expectations pages. Older runs keep the rest of their record and report.
    Trials are counted apart."""
    log_days: int | None = Field(None, ge=1, le=36_500)
    """The number of days for which the server's log keeps a request and its label. Each night
    deletes older ones, so they are no longer trained on. null keeps them all."""
