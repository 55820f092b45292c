"""The results of the validation step."""

from askahead.common.document import Document


class DataCheck(Document):
    name: str
    problem: str | None
    """The cause and the remedy, or None if the check passed."""
