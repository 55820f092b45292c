"""Clusters recent turns by meaning, and keeps the clusters that no known intent accounts for."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from askahead.tasks.interpret.inference.neighbours import Vectors
from askahead.tasks.interpret.topics.known import KnownIntents, clusters_of, cohesion_of
from askahead.tasks.interpret.topics.wordings import Wording

FEWEST_VOICES = 11

_FEWEST_VOICES_SHARE = 0.02
# Topics differ in how tight they are, so the tree is cut at several fractions of an intent's usual
# cohesion. Off-topic chat forms clusters too, but looser ones.
_CUTS, _LEAST_TIGHTNESS = (0.4, 0.5, 0.65), 0.55
_PLAINLY_FAR = 0.45
# Users word a known intent otherwise than its examples do, so a cluster near one must have grown.
_FAR, _CLEAR_MISFIT, _SOME_GROWTH = 0.6, 3.4, 1.5
_SOME_MISFIT, _GROWTH = 2.0, 2.5
_LONGEST_REPLY = 8  # words
_STRAY = 0.5  # a tight topic attracts turns that share only a word with it
_OUTERMOST = 0.1


@dataclass(frozen=True)
class Cluster:
    wordings: list[Wording]
    """The most typical ones first."""
    nearest_intent: str
    centre: Vectors
    radius: float

    def holds(self, vectors: Vectors) -> NDArray[np.bool_]:
        """Whether each of some other turns is as near to the centre as most members are."""
        return vectors @ self.centre >= self.radius


def far_clusters(
    wordings: list[Wording],
    vectors: Vectors,
    known: KnownIntents,
    usual_share: Callable[[Cluster], float],
) -> list[Cluster]:
    """The clusters that many people asked about, and that are unlike every known intent.

    `vectors` are those of the wordings, in the space of `known`. `usual_share` gives the fraction
    of the traffic that a cluster would hold if nothing had changed.
    """
    fewest = max(FEWEST_VOICES, _FEWEST_VOICES_SHARE * len(wordings))
    turns = np.array([len(each.turns) * each.weight for each in wordings])
    voices = np.array([each.voices for each in wordings])
    opening_share, found = _opening_share(wordings), []
    for merged in clusters_of(vectors, *(cut * known.cohesion for cut in _CUTS)):
        if voices[merged].sum() < fewest:
            continue
        typicality = vectors[merged] @ vectors[merged].mean(axis=0)
        members = merged[typicality >= _STRAY * np.median(typicality)]
        own = [wordings[at] for at in members]
        tightness = cohesion_of(vectors[members]) / known.cohesion
        size = voices_of(own) * min(1, tightness)
        if size < fewest or tightness < _LEAST_TIGHTNESS or _are_replies(own, opening_share):
            continue
        if known.has_copies_of(vectors[members]):
            continue
        intent, likeness = known.nearest(vectors[members])
        cluster, misfit = _cluster(own, vectors[members], intent), known.misfit(vectors, members)
        share = turns[cluster.holds(vectors)].sum() / turns.sum()
        if (
            likeness < _PLAINLY_FAR
            or (misfit > _CLEAR_MISFIT and likeness < _FAR)
            or (misfit > _CLEAR_MISFIT and share > _SOME_GROWTH * usual_share(cluster))
            or (misfit > _SOME_MISFIT and share > _GROWTH * usual_share(cluster))
        ):
            found.append((voices_of(own) * tightness * misfit, {*members}, cluster))

    # Of clusters that lie within each other, keep the one with the most evidence.
    taken: set[int] = set()
    kept = []
    for _, inside, cluster in sorted(found, key=lambda each: -each[0]):
        if taken.isdisjoint(inside):
            taken |= inside
            kept.append(cluster)
    return kept


def voices_of(wordings: list[Wording]) -> int:
    """The number of people behind these wordings. One person counts once, however put."""
    people = {person for each in wordings if each.voices for person in each.people}
    return min(len(people), sum(each.voices for each in wordings))


def _are_replies(wordings: list[Wording], usual_opening_share: float) -> bool:
    """Whether these are short turns that hardly ever open a conversation, as answers to the bot."""
    is_short = np.median([len(each.words) for each in wordings]) <= _LONGEST_REPLY
    return bool(is_short and _opening_share(wordings) < usual_opening_share / 4)


def _opening_share(wordings: list[Wording]) -> float:
    turns = sum(len(each.people) for each in wordings if each.voices)
    return sum(each.openings for each in wordings) / max(1, turns)


def _cluster(wordings: list[Wording], vectors: Vectors, nearest_intent: str) -> Cluster:
    centre, count = vectors.mean(axis=0), len(vectors)
    to_the_others = (count * vectors @ centre - 1) / (count - 1) if count > 1 else np.ones(1)
    # Near-copies would otherwise make a cluster too narrow to hold any other turn.
    radius = min(np.quantile(to_the_others, _OUTERMOST), 0.8 * centre @ centre)
    typical = [wordings[at] for at in np.argsort(-to_the_others, kind="stable")]
    return Cluster(typical, nearest_intent, centre, float(radius))
