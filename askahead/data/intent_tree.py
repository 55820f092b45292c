"""Intents in three levels: a root, groups of related intents, and the intents themselves."""

import math
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from askahead.common.document import Document
from askahead.errors import some_of
from askahead.spec.intents import IntentChanges

TREE_FILE = "tree.json"
UNK = "UNK"
"""The label of a turn with no clear intent."""


class IntentTree(Document):
    intents: list[str]
    levels: list[list[int]]
    """For each upper level from the root down, the node that each intent lies under."""

    @classmethod
    def cluster(cls, intents: list[str], centroids: NDArray[Any]) -> Self:
        """Cluster n intents into about sqrt(n) groups, by Ward's method on normalized centroids."""
        from scipy.cluster import hierarchy

        groups = np.zeros(len(intents), int)
        if len(intents) > 1:
            lengths = np.linalg.norm(centroids, axis=1, keepdims=True)
            merges = hierarchy.linkage(centroids / np.maximum(lengths, 1e-12), method="ward")
            groups = hierarchy.fcluster(merges, round(math.sqrt(len(intents))), "maxclust") - 1
        return cls(intents=intents, levels=[[0] * len(intents), groups.tolist()])

    def grown(self, intents: list[str], centroids: NDArray[Any]) -> Self:
        """Add the intents that follow this tree's own, each to the group that is nearest to it."""
        known, groups = len(self.intents), np.zeros((self.group_count, centroids.shape[1]))
        np.add.at(groups, self.levels[-1], centroids[:known])
        groups /= np.maximum(np.linalg.norm(groups, axis=1, keepdims=True), 1e-12)
        nearest = (centroids[known:] @ groups.T).argmax(axis=1).tolist()
        return type(self)(intents=intents, levels=[[0] * len(intents), self.levels[-1] + nearest])

    def renamed(self, changes: IntentChanges) -> Self:
        """Return the tree under the current names. Merged intents take the place of the first."""
        firsts = {changes.of(name): at for at, name in reversed([*enumerate(self.intents)])}
        intents = changes.of_all(self.intents)
        levels = [[level[firsts[name]] for name in intents] for level in self.levels]
        return type(self)(intents=intents, levels=levels)

    def with_unk(self) -> Self:
        """Return a tree with UNK added, as a node of its own at every level."""
        levels = [[*level, max(level) + 1] for level in self.levels]
        return type(self)(intents=[*self.intents, UNK], levels=levels)

    def groups(self) -> list[list[str]]:
        """List each group's intents. Groups and intents keep their order: most frequent first."""
        members: dict[int, list[str]] = {}
        for intent, group in zip(self.intents, self.levels[-1], strict=True):
            members.setdefault(group, []).append(intent)
        return list(members.values())

    def paths(self) -> dict[str, list[str]]:
        """Map each intent to its path from the root. A group is named by its first intent."""
        return {
            intent: ["(all)", some_of(group, 1), intent]
            for group in self.groups()
            for intent in group
        }

    @property
    def group_count(self) -> int:
        return max(self.levels[-1]) + 1
