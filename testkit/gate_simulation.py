"""A row of simulated candidates before the real gate. Each model is just its true score."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from askahead.evaluation.anchor import next_anchor
from askahead.evaluation.gate import judge
from askahead.records.evaluation import CANDIDATE, Comparison, Evaluation
from askahead.spec.release import GateSettings

CANDIDATES, START = 60, 0.7


class World(NamedTuple):
    candidate: Callable[[int, float], float]
    """A candidate's true score, given its number and the live model's score."""
    decay: float = 0
    """What every older model loses from one candidate to the next."""


WORLDS = {
    "downhill": World(lambda _, live: live - 0.015),
    "equal": World(lambda *_: START),
    "changing": World(lambda *_: START, decay=0.01),
    "harder": World(lambda number, _: START - 0.005 * number, decay=0.005),
}


def simulate(world, seed, noise=0.01, anchored=True):
    """Return the share of candidates that shipped, and the change in the live model's true score.

    `noise` is the standard error of a lead. Training adds a third of it to each true score.
    """
    random, true, live, anchor, shipped = np.random.default_rng(seed), {"0": START}, "0", None, 0

    def compared(ours, theirs):
        low, high = ours - theirs - 1.96 * noise, ours - theirs + 1.96 * noise
        return Comparison(
            rows_name="", rows=1, metric="", candidate=ours, rival=theirs, low=low, high=high
        )

    for number in range(1, CANDIDATES + 1):
        true = {version: score - world.decay for version, score in true.items()}
        true[name := str(number)] = world.candidate(number, true[live]) + random.normal(
            0, noise / 3
        )
        seen = {version: random.normal(score, noise / 2**0.5) for version, score in true.items()}
        evaluation = Evaluation(
            rows=1,
            metrics={CANDIDATE: {}},
            against_popularity=compared(1, 0),
            against_live=[compared(seen[name], seen[live])],
            against_anchor=compared(seen[name], seen[anchor]) if anchor and anchored else None,
        )
        if judge(evaluation, 0, GateSettings()).passed:
            live, anchor, shipped = name, next_anchor(evaluation, live, anchor), shipped + 1
    return shipped / CANDIDATES, true[live] - START
