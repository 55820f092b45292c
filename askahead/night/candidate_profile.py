"""What the profile step hands to the deploy step."""

import datetime as dt

from pydantic import Field

from askahead.common.document import Document

SUMMARY_FILE = "summary.json"
FILES_FOLDER = "files"
"""The folder of files that are stored with the version, beside those of its bundle."""


class ProfileSummary(Document):
    """The facts about a candidate's data that go into its manifest."""

    date: dt.date
    trained_until: int
    days: dict[dt.date, str]
    afresh_on: dt.date | None
    ancestors: list[str] = Field(default_factory=list)
