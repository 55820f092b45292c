"""Audits labels by a vote of each example's neighbours, in which its own label has no say."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from askahead.data.intent_tree import UNK
from askahead.records.label_audit import FEW_EXAMPLES, Overlap, RareIntent
from askahead.tasks.interpret.inference.neighbours import Vectors

_TEMPERATURE = 0.05  # a neighbour's vote shrinks e-fold with each such fall in cosine
_NEIGHBOURS, _ROWS_AT_ONCE = 50, 1_000
_FEWEST_TO_JUDGE = 3  # with fewer examples, an intent has none to vouch for another
_SUSPECT_ODDS, _WELL_COVERED = 15, 20
_NO_VOTE = 1e-4
_OVERLAP_SHARE, _OVERLAP_ROWS = 0.05, 3


class Votes(NamedTuple):
    """What the neighbours of each example say."""

    labels: Sequence[str]
    rivals: list[str]
    """The other intent with the most votes."""
    odds: NDArray[np.float64]
    """The rival's votes for each one that the example's own label has. 0 if it is not judged."""

    @property
    def suspicion(self) -> NDArray[np.float64]:
        """The odds, less for a small intent, whose sound examples are often outvoted."""
        sizes = Counter(self.labels)
        shares = np.array([sizes[label] / _WELL_COVERED for label in self.labels])
        return self.odds * np.minimum(1, shares) ** 3

    @property
    def suspects(self) -> list[int]:
        """The examples that are probably mislabelled, the most suspect first."""
        order = np.argsort(-self.suspicion, kind="stable")
        return order[self.suspicion[order] >= _SUSPECT_ODDS].tolist()

    @property
    def overlaps(self) -> list[Overlap]:
        """The pairs of intents that lose many examples to each other, the worst first."""
        sizes, outvoted = Counter(self.labels), np.flatnonzero(self.odds > 1).tolist()
        losses = Counter((self.labels[at], self.rivals[at]) for at in outvoted)
        pairs = (
            Overlap(intents=[one, other], rows=lost + losses[other, one], of=size)
            for (one, other), lost in losses.items()
            if one < other and losses[other, one] and (size := sizes[one] + sizes[other])
        )
        found = (p for p in pairs if p.rows >= max(_OVERLAP_ROWS, _OVERLAP_SHARE * p.of))
        return sorted(found, key=lambda pair: (-pair.rows / pair.of, pair.intents))


def vote(vectors: Vectors, labels: Sequence[str]) -> Votes:
    """The examples must be distinct, or the copies of a mistake would vouch for each other."""
    names, codes, sizes = np.unique(np.array(labels, object), False, True, True)
    if len(names) < 2:
        return Votes(labels, [*labels], np.zeros(len(labels)))
    own, rival, rival_votes, nearest = map(
        np.concatenate,
        zip(
            *(_tally(vectors, codes, at) for at in range(0, len(codes), _ROWS_AT_ONCE)), strict=True
        ),
    )
    is_judged = sizes[codes] >= _FEWEST_TO_JUDGE
    # Off-topic turns need not resemble each other, so only a close likeness speaks against one.
    if (is_unk := names[codes] == UNK).any():
        is_judged &= ~is_unk | (nearest >= np.quantile(nearest[~is_unk], 0.2))
    return Votes(labels, names[rival].tolist(), is_judged * rival_votes / (own + _NO_VOTE))


def rare_intents(counts: Counter[str]) -> list[RareIntent]:
    rare = sorted((n, name) for name, n in counts.items() if n < FEW_EXAMPLES and name != UNK)
    return [RareIntent(intent=name, rows=count) for count, name in rare]


def _tally(
    vectors: Vectors, codes: NDArray[np.intp], start: int
) -> tuple[NDArray[np.float64], NDArray[np.intp], NDArray[np.float64], NDArray[np.float32]]:
    """For some examples: own votes, the rival and its votes, and the nearest neighbour's cosine."""
    cosines = vectors[start : start + _ROWS_AT_ONCE] @ vectors.T
    rows, count = np.arange(len(cosines)), min(_NEIGHBOURS, len(codes) - 1)
    cosines[rows, start + rows] = -2
    neighbours = np.argpartition(cosines, -count, axis=1)[:, -count:]
    near = np.take_along_axis(cosines, neighbours, axis=1)
    weights = np.exp((near - near.max(axis=1, keepdims=True)) / _TEMPERATURE)
    votes = np.zeros((len(rows), codes.max() + 1))
    np.add.at(votes, (rows[:, None], codes[neighbours]), weights)
    own = votes[rows, codes[start + rows]]
    votes[rows, codes[start + rows]] = -1
    return own, votes.argmax(axis=1), votes.max(axis=1), near.max(axis=1)
