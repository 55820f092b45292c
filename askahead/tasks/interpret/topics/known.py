"""The known intents as regions of a vector space, and how a cluster of turns differs from them.

Every similarity is judged against `cohesion`, the usual one within an intent of this very bot, so
the same rules hold for any encoder.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from askahead.tasks.interpret.inference.neighbours import Vectors, unit

Members = NDArray[np.intp]

_SHRINKAGE = 2  # of the covariance within intents, in units of its mean variance
_LEAST_COHESION, _MOST_COHESION = 0.25, 0.6
_PART_CUT, _SMALLEST_PART = 0.35, 4
_MAIN_SHARE = 0.2  # the fraction of a cluster that makes a region one of its main ones
_FITS = 0.6  # how near to a centre, relative to its examples, a turn counts as that region's
_TIGHTEST = 1.5
_COPY, _AS_NEAR = 0.7, 0.85  # a cosine, and a fraction of that to the nearest other member
_MOST_EXAMPLES_TRUSTED = 24  # with more, differences of no interest would become significant


class KnownIntents:
    """Each intent has one region, or several if its examples fall into separate parts."""

    def __init__(self, vectors: Vectors, intents: Sequence[str]) -> None:
        labels = np.unique(intents, return_inverse=True)[1]
        whitening = _whitening(vectors, labels)
        # Project out what all the examples share. Subtracting it would make all other turns alike.
        shared = unit(vectors.mean(axis=0) @ whitening)
        self._transform = whitening - np.outer(whitening @ shared, shared)
        self.examples = self.place(vectors)
        usual = np.median(_cohesions(self.examples, labels, _LEAST_COHESION))
        self.cohesion = float(np.clip(usual, _LEAST_COHESION, _MOST_COHESION))

        regions = _split(self.examples, labels, _PART_CUT * self.cohesion)
        self._intents = np.array(intents, object)[np.unique(regions, return_index=True)[1]]
        self._sizes, self._centres = np.bincount(regions), _centres(self.examples, regions)
        cohesions = _cohesions(self.examples, regions, self.cohesion)
        self._cohesions = np.clip(cohesions, self.cohesion / 4, _MOST_COHESION * _TIGHTEST)

    def place(self, vectors: Vectors) -> Vectors:
        """Move vectors into this space, which plays down what varies within an intent."""
        return unit(vectors @ self._transform)

    def nearest(self, cluster: Vectors) -> tuple[str, float]:
        """The intent most like a cluster, and their likeness: about 1 for the same topic."""
        spread = np.clip(cohesion_of(cluster), self.cohesion, _TIGHTEST * self.cohesion)
        likeness = self._centres @ cluster.mean(axis=0) / np.sqrt(self._cohesions * spread)
        return self._intents[likeness.argmax()], float(likeness.max())

    def has_copies_of(self, cluster: Vectors) -> bool:
        """Whether most of a cluster's turns are all but repeated in the examples."""
        to_examples = np.median((cluster @ self.examples.T).max(axis=1))
        within = np.median((cluster @ cluster.T - np.eye(len(cluster))).max(axis=1))
        return bool(to_examples >= max(_COPY, _AS_NEAR * within))

    def misfit(self, turns: Vectors, cluster: Members) -> float:
        """A two-sample test of the turns around a cluster against their nearest intents' examples.

        It is the squared distance between the two means, over what sampling noise would give: about
        1 if both are from the same intents. Any tight part of an intent lies off its centre, so the
        rest of those intents' turns are tested with the cluster.
        """
        similarity = turns @ self._centres.T
        regions = (turns @ unit(self._centres).T).argmax(axis=1)
        is_main = self._shares(regions[cluster]) >= _MAIN_SHARE
        fits = similarity[np.arange(len(turns)), regions] > _FITS * self._cohesions[regions]
        tested = np.union1d(cluster, np.flatnonzero(is_main[regions] & fits))

        residuals = turns[tested] - self._centres[regions[tested]]
        # A few wordings say little about their own variance, so one usual turn is counted in.
        variance = (len(tested) * residuals.var(axis=0).sum() + 1 - self.cohesion) / len(tested)
        uncertainty = (1 - self._cohesions) / np.minimum(self._sizes, _MOST_EXAMPLES_TRUSTED)
        centres_noise = self._shares(regions[tested]) ** 2 @ uncertainty
        return float((residuals.mean(axis=0) ** 2).sum() / (variance / len(tested) + centres_noise))

    def _shares(self, regions: NDArray[np.intp]) -> NDArray[np.float64]:
        return np.bincount(regions, minlength=len(self._sizes)) / len(regions)


def clusters_of(vectors: Vectors, *cuts: float) -> list[Members]:
    """Merge clusters while their mean cosine is above a cut. Return the clusters of every cut."""
    if len(vectors) < 2:
        return [np.arange(len(vectors))]
    distances = squareform(np.maximum(0, 1 - vectors @ vectors.T), checks=False)
    tree = hierarchy.linkage(distances, "average")
    levels = (hierarchy.fcluster(tree, 1 - cut, "distance") for cut in cuts)
    found = (np.flatnonzero(level == each) for level in levels for each in np.unique(level))
    return [*{members.tobytes(): members for members in found}.values()]


def cohesion_of(vectors: Vectors) -> float:
    """The mean cosine between two different vectors. It is 1 for a single one."""
    count, total = len(vectors), vectors.sum(axis=0)
    return float((total @ total - count) / (count * (count - 1))) if count > 1 else 1.0


def _whitening(vectors: Vectors, labels: NDArray[np.intp]) -> Vectors:
    residuals = vectors - _centres(vectors, labels)[labels]
    variances, axes = np.linalg.eigh(residuals.T @ residuals / len(residuals))
    # With fewer examples than dimensions, it would mostly learn those examples' own noise.
    shrinkage = _SHRINKAGE * max(1, 2 * vectors.shape[1] / len(vectors))
    return (axes / np.sqrt(variances + shrinkage * variances.mean() + 1e-6)).astype(np.float32)


def _split(vectors: Vectors, labels: NDArray[np.intp], similarity: float) -> NDArray[np.intp]:
    """Give a label of its own to each sizeable part of an intent, other than its largest."""
    regions = labels.copy()
    for label in range(labels.max() + 1):
        own = np.flatnonzero(labels == label)
        for part in sorted(clusters_of(vectors[own], similarity), key=len)[:-1]:
            if len(part) >= _SMALLEST_PART:
                regions[own[part]] = regions.max() + 1
    return regions


def _centres(vectors: Vectors, labels: NDArray[np.intp]) -> Vectors:
    return np.stack([vectors[labels == each].mean(axis=0) for each in range(labels.max() + 1)])


def _cohesions(vectors: Vectors, labels: NDArray[np.intp], if_single: float) -> NDArray[np.float64]:
    groups = (vectors[labels == each] for each in range(labels.max() + 1))
    return np.array([cohesion_of(group) if len(group) > 1 else if_single for group in groups])
