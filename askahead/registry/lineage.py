"""Answers which days a stored version learned from."""

import datetime as dt
from zoneinfo import ZoneInfo

from askahead.records.manifest import Manifest
from askahead.spec.base import Spec


def days_learned(manifest: Manifest, spec: Spec) -> set[dt.date]:
    """The days that a version learned from. For one with no lineage, all that it may have."""
    if manifest.days is not None:
        return set(manifest.days)
    last = dt.datetime.fromtimestamp(manifest.trained_until / 1e6, ZoneInfo(spec.timezone)).date()
    window = (manifest.date - dt.timedelta(age) for age in range(spec.training.window_days))
    return {day for day in window if day <= last}
