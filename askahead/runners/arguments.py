"""The pipeline's parameters."""

import json
from typing import Self

from askahead.common.document import Document
from askahead.night.context import Night
from askahead.night.opening import LATEST, NEW_RUN, YESTERDAY


class Arguments(Document):
    spec: str
    """The whole spec, as JSON."""
    date: str = YESTERDAY
    force: bool = False
    run_id: str = NEW_RUN
    due_at: str = "00:00"
    """The time of day at which a scheduled run should start."""

    @classmethod
    def of(cls, night: Night) -> Self:
        date = str(night.date or LATEST)
        return cls(spec=json.dumps(night.spec), date=date, force=night.force, run_id=night.run_id)
