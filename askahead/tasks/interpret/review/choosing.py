"""Chooses the turns whose labels would teach most, and finds near-copies.

The choice is uncertainty herding (Bae, Oliveira and Sutherland, 2025): each pick is the turn that
covers the most doubt which no example and no earlier pick covers. So it prefers a doubtful turn
with many like it to a lone oddity, and does not ask twice about the same thing.
"""

import heapq
from collections.abc import Hashable, Sequence

import numpy as np
from numpy.typing import NDArray

from askahead.tasks.interpret.inference.neighbours import Vectors

Scores = NDArray[np.float32]

_REACH = 0.3  # the fall in cosine over which a label's worth to another turn shrinks e-fold
_WHEN_REFUSED = 0.2
_NEAR_COPY = 0.96  # a cosine


def doubt_of(scores: Scores, unk: int | None) -> Scores:
    """How close the model came to another answer, from 0 to 1: [turns, intents] -> [turns].

    A turn that it firmly refuses keeps a little doubt if no intent stands out. That adds up where
    many are alike, as in a new intent, but leaves stray off-topic turns far down the queue.
    """
    in_scope = scores if unk is None else np.delete(scores, unk, axis=1)
    return np.maximum(_runner_up_ratio(scores), _WHEN_REFUSED * _runner_up_ratio(in_scope))


def most_teaching(turns: Vectors, doubt: Scores, covered: Vectors, count: int) -> list[int]:
    """Up to `count` of the turns, the best first. `covered` are those that have a label."""
    worth = _worth(turns @ turns.T)
    cover = _worth((turns @ covered.T).max(axis=1, initial=-1))

    def gain(turn: int) -> float:
        return float(np.maximum(worth[turn] - cover, 0) @ doubt)

    # Gains only fall, so a turn that still leads once its own is renewed leads them all.
    heap, picks = sorted((-gain(turn), turn) for turn in range(len(turns))), list[int]()
    while heap and len(picks) < count:
        _, turn = heapq.heappop(heap)
        if heap and (renewed := gain(turn)) < -heap[0][0]:
            heapq.heappush(heap, (-renewed, turn))
        else:
            picks.append(turn)
            cover = np.maximum(cover, worth[turn])
    return picks


def near_copies(
    vectors: Vectors, spellings: Sequence[Hashable], kinds: Sequence[Hashable]
) -> list[int]:
    """For each turn, the first one of its kind that has its spelling or nearly its vector."""
    first_by_spelling: dict[Hashable, int] = {}
    firsts: list[int] = []
    for turn, is_near in enumerate(vectors @ vectors.T >= _NEAR_COPY):
        earlier = np.flatnonzero(is_near[:turn]).tolist()
        near = (at for at in earlier if firsts[at] == at and kinds[at] == kinds[turn])
        firsts.append(
            first_by_spelling.setdefault((spellings[turn], kinds[turn]), next(near, turn))
        )
    return firsts


def _runner_up_ratio(scores: Scores) -> Scores:
    if scores.shape[1] < 2:
        return np.zeros(len(scores), np.float32)
    second, first = np.partition(scores, -2, axis=1)[:, -2:].T
    return second / np.maximum(first, 1e-30)


def _worth(cosines: Scores) -> Scores:
    return np.exp((cosines - 1) / _REACH)
