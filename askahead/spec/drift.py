"""The spec's `drift` section."""

from pydantic import Field

from askahead.spec.settings import Settings


class DriftSettings(Settings):
    window_days: int = Field(1, ge=1, le=365)
    """The number of most recent days that are checked for drift. Raise it if you have fewer than
    about 200 rows a day."""
    reference_days: int = Field(14, ge=1, le=365)
    """The number of days, at the end of the live model's data, that the recent days are compared
    with."""
    min_effect: float = Field(0.05, gt=0, lt=1)
    """The smallest Jensen-Shannon distance between the recent and the reference days that counts
    as drift."""
    min_share: float = Field(0.1, ge=0, lt=1)
    """The smallest fraction of rows that must shift to other values to count as drift. New
    intents, and features that appear or vanish, count at any fraction."""
    false_alarm_rate: float = Field(0.005, gt=0, lt=1)
    """The accepted probability that sampling noise alone flags drift on a given night, over all
    of the night's tests."""
    max_model_age_days: int = Field(30, ge=1)
    """The age, in days, at which the live model is retrained even without drift."""
    retry_days: int = Field(7, ge=1)
    """The longest wait, in days, before training again after a candidate did not go live. It
    applies while the cause of that retrain lasts."""
