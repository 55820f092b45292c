"""The keys that every task's spec has."""

import datetime as dt
import functools
import hashlib
import json
import zoneinfo
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, field_validator, model_validator

from askahead.errors import did_you_mean
from askahead.spec.cluster import ClusterSettings
from askahead.spec.drift import DriftSettings
from askahead.spec.release import GateSettings, ReleaseSettings, RetentionSettings
from askahead.spec.serving import DEFAULT_FILE, ServingSettings
from askahead.spec.settings import Settings, resolve
from askahead.spec.training import TrainingSettings
from askahead.storage.base import in_bucket

Location = Annotated[str, Field(min_length=1), AfterValidator(resolve)]
"""A path, which is relative to the spec's folder, or the URI of a bucket."""

_UNSHAPING = {"name", "store", "columns", "date_order", "report_url"}
_UNSHAPING |= {"drift", "gate", "release", "retention", "serving", "cluster"}
_HOW = {"device", "devices", "checkpoint_seconds", "min_rows"}


@functools.cache
def _zones() -> dict[str, str]:
    return {name.lower(): name for name in zoneinfo.available_timezones()}


class Spec(Settings):
    name: str = Field(max_length=100)
    """The model's name, and its folder in the store. A new name starts a new history."""
    task: str
    """`suggest` or `interpret`."""
    store: Location = Field("./store", validate_default=True)
    """A folder, or an s3:// or gs:// prefix. Specs with different names can share one."""
    timezone: str = "UTC"
    """Where days begin and end, and where timestamps without an offset are."""
    date_order: Literal["day_first", "month_first"] | None = None
    """How to read 03/04/2026. By default the rest of the column settles it."""
    columns: dict[str, str] = Field({})
    """Our name and yours: `{intent: category}`. `events.timestamp` names it for one table."""
    report_url: str | None = Field(None, pattern=r"^https?://[^\s@?]+$")
    """Where you serve the store's `reports/` folder, for the webhook's links."""
    drift: DriftSettings = DriftSettings()
    training: TrainingSettings = TrainingSettings()
    gate: GateSettings = GateSettings()
    release: ReleaseSettings = ReleaseSettings()
    retention: RetentionSettings = RetentionSettings()
    serving: ServingSettings = ServingSettings()
    cluster: ClusterSettings = ClusterSettings()

    @model_validator(mode="before")
    @classmethod
    def _no_database_in_a_bucket(cls, given: Any) -> Any:
        if isinstance(given, dict) and in_bucket(str(given.get("store"))):
            serving = given.get("serving") or {}
            if isinstance(serving, dict) and not serving.get("database"):
                return given | {"serving": serving | {"database": DEFAULT_FILE}}
        return given

    @field_validator("name")
    @classmethod
    def _fits_a_path(cls, name: str) -> str:
        if not name[:1].isalnum() or not all(c.isalnum() or c in "._- " for c in name):
            raise ValueError("start with a letter or digit, then use those, spaces and . _ -")
        return name

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, zone: str) -> str:
        zones = _zones()
        if zone.lower() not in zones:
            raise ValueError(
                f"unknown time zone '{zone}'. {did_you_mean(zone, sorted(zones.values()))}"
            )
        return zones[zone.lower()]

    @property
    def database(self) -> str:
        return self.serving.database or f"{self.store}/{DEFAULT_FILE}"

    @property
    def has_database(self) -> bool:
        return "://" in self.database or Path(self.database).exists()

    @property
    def training_steps(self) -> tuple[str, ...]:
        """The steps that train a network, and so run on `training.devices`."""
        return ("train",)

    @property
    def longest_window_days(self) -> int:
        return max(self.training.window_days, self.drift.reference_days, self.drift.window_days)

    @property
    def inputs(self) -> list[tuple[str, str]]:
        """Each place that a night reads, beside the store and the database, with its key."""
        return [
            (f"data.{table}", location)
            for table, given in self.model_dump(include={"data"})["data"].items()
            for location in ([given] if isinstance(given, str) else given or [])
        ]

    @property
    def yesterday(self) -> dt.date:
        return dt.datetime.now(zoneinfo.ZoneInfo(self.timezone)).date() - dt.timedelta(1)

    @property
    def fingerprint(self) -> str:
        """Changes with any setting that changes what would be trained."""
        shaping = self.model_dump(exclude={**dict.fromkeys(_UNSHAPING, True), "training": _HOW})
        shaping["data"] = [table for table, location in shaping["data"].items() if location]
        return hashlib.sha256(json.dumps(shaping, sort_keys=True).encode()).hexdigest()[:16]
