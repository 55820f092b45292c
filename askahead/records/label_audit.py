"""What a night found wrong with the labelled examples, and what it queued for review."""

from collections.abc import Mapping

from pydantic import Field

from askahead.common.document import Document
from askahead.common.wording import joined

FEW_EXAMPLES = 10
"""An intent with fewer distinct examples than this is reported as having too few."""

_REASONS = {
    "new_topic": "of new topics",
    "doubtful": "doubtful",
    "unhappy": "from unhappy users",
    "waiting": "labelled with an unknown intent",
    "suspect": "probably mislabelled",
    "random": "drawn at random",
}


class Suspect(Document):
    """An example that is probably mislabelled."""

    text: str
    intent: str
    answer: str
    """The intent that the examples around it have."""


class Overlap(Document):
    """Two intents, where `rows` out `of` their examples lie among those of the other."""

    intents: list[str]
    rows: int
    of: int


class RareIntent(Document):
    intent: str
    rows: int


class LabelAudit(Document):
    """The lists are cut short, and begin with the worst."""

    examples: int
    """The number of distinct labelled examples that were read."""
    judged: int
    """The number of them that were compared with their neighbours."""
    suspect_count: int
    suspects: list[Suspect]
    overlaps: list[Overlap]
    rare_count: int
    rare: list[RareIntent]
    queued: dict[str, int] = Field(default_factory=dict)
    """The number of turns that the night left in the review queue, by reason."""


def describe_reasons(counts: Mapping[str, int]) -> str:
    """Count the queued turns by reason, as in "3 of new topics and 9 doubtful"."""
    return joined(
        [f"{counts[key]:,} {words}" for key, words in _REASONS.items() if counts.get(key)]
    )
