"""What validation writes down."""

from askahead.documents import Document


class DataCheck(Document):
    name: str
    problem: str | None
    """The cause and the remedy, or None if the check passed."""
