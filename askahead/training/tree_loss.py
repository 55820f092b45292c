"""The intent tree's auxiliary losses (SAM-BERT, section 2.2)."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from askahead.data.intent_tree import IntentTree


class TreeLoss(nn.Module):
    """A classifier for each upper level of the tree, so rare intents learn from related ones."""

    ancestors: Tensor

    def __init__(self, tree: IntentTree, size: int) -> None:
        super().__init__()
        self.register_buffer("ancestors", torch.tensor(tree.levels), persistent=False)
        self.heads = nn.ModuleList(nn.Linear(size, max(level) + 1) for level in tree.levels)

    def forward(self, vectors: Tensor, labels: Tensor) -> Tensor:
        """The sum of the levels' cross-entropies for each row: [rows, size], [rows] -> [rows]."""
        losses = [
            F.cross_entropy(head(vectors).float(), nodes[labels], reduction="none")
            for head, nodes in zip(self.heads, self.ancestors, strict=True)
        ]
        return torch.stack(losses).sum(0)
