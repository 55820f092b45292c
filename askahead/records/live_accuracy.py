"""Estimates how often a version's answers were right, from the review queue's random share.

A draw is a uniform sample of the traffic, with each set of near-copies asked about once. Its sets
are shuffled and queued in that order, so any first part of them is a fair sample too.
"""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from askahead.common.document import Document
from askahead.records.review import ReviewLabel
from askahead.spec.intents import IntentChanges

_Z = 1.96


class Draw(Document):
    """A turn's part in a random sample. The turn is a random one of its near-copies."""

    sample: int
    """The same for all the turns of one sample."""
    position: int
    turns: int = 1
    """The number of drawn turns that it stands for."""
    known: float = 0
    known_right: float = 0
    """Its even share of the drawn turns that had a trusted label already, and of those answered
    rightly. Without them, the estimate would be of the unfamiliar part of the traffic alone."""


class LiveAccuracy(NamedTuple):
    version: str
    labels: int
    """The number of reviewers' labels that the estimate rests on."""
    turns: int
    """The number of drawn turns that those stand for."""
    accuracy: float
    low: float
    high: float
    """`low` and `high` are the ends of a 95% Wilson interval."""


def live_accuracy(labels: Iterable[ReviewLabel], changes: IntentChanges) -> list[LiveAccuracy]:
    """An estimate for each version whose random turns have labels, the last reviewed first."""
    drawn = [
        (label, Draw.model_validate(label.item.draw or {"sample": 0, "position": 0}))
        for label in labels
        if label.item.version and (label.item.draw or label.item.reason == "random")
    ]
    # A drawn turn may have been labelled early for another reason, such as being in a new topic.
    # It counts only once the reviewers have come as far as its place in the sample.
    reached = defaultdict[int, int](lambda: -1)
    for label, draw in drawn:
        if label.item.reason == "random" and not label.item.cluster:
            reached[draw.sample] = max(reached[draw.sample], draw.position)
    by_version = defaultdict[str, list[tuple[bool, Draw]]](list)
    for label, draw in reversed(drawn):
        if draw.position <= reached[draw.sample]:
            is_right = changes.of(label.intent) == changes.of(label.item.answer or "")
            by_version[label.item.version or ""].append((is_right, draw))
    return [_estimate(version, results) for version, results in by_version.items()]


def _estimate(version: str, results: list[tuple[bool, Draw]]) -> LiveAccuracy:
    weights = [draw.turns + draw.known for _, draw in results]
    right = sum(is_right * draw.turns + draw.known_right for is_right, draw in results)
    accuracy = min(1, right / sum(weights))
    size = sum(weights) ** 2 / sum(weight**2 for weight in weights)  # Kish's effective size
    spread = _Z * math.sqrt(accuracy * (1 - accuracy) / size + (_Z / size / 2) ** 2)
    low, high = ((accuracy + _Z**2 / size / 2 + d) / (1 + _Z**2 / size) for d in (-spread, spread))
    return LiveAccuracy(
        version, len(results), round(sum(weights)), accuracy, max(0, low), min(1, high)
    )
