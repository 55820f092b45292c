"""The spec's `drift` section."""

from pydantic import Field

from askahead.spec.settings import Settings


class DriftSettings(Settings):
    window_days: int = Field(1, ge=1, le=365)
    """The newest days, which are checked. Raise it below about 200 rows a day."""
    reference_days: int = Field(14, ge=1, le=365)
    """The live model's last days, which they are compared with."""
    min_effect: float = Field(0.05, gt=0, lt=1)
    """The smallest Jensen-Shannon distance that is worth a retrain."""
    min_share: float = Field(0.1, ge=0, lt=1)
    """The smallest share of rows that must move, unless something is new or gone."""
    false_alarm_rate: float = Field(0.005, gt=0, lt=1)
    """The share of quiet nights on which sampling noise may flag something."""
    max_model_age_days: int = Field(30, ge=1)
    """A live model this old is retrained without drift."""
    retry_days: int = Field(7, ge=1)
    """The longest wait after a candidate did not ship, if drift lasts or it was the better."""
