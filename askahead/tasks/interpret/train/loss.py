"""The fine-tuning loss: hierarchical multi-grained classification (SAM-BERT, section 2.2)."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from askahead.data.intent_tree import IntentTree
from askahead.tasks.interpret.model.sam_bert import SamBert
from askahead.tasks.interpret.spec import ModelSettings
from askahead.training import ranks
from askahead.training.tree_loss import TreeLoss


class Objective(nn.Module):
    """The model together with the intent tree's classifiers, which only training needs."""

    def __init__(self, model: SamBert, tree: IntentTree, settings: ModelSettings) -> None:
        super().__init__()
        self.model, self.settings = model, settings
        self.tree_loss = TreeLoss(tree.with_unk(), model.pooling.size)

    def forward(self, labels: Tensor, spans: Tensor, **inputs: Tensor) -> Tensor:
        """The batch's mean loss. In eval mode, it is the mean probability of the wrong intents.

        Cross-entropy would stop training too early: a few mislabelled dev rows make it rise while
        accuracy is still improving.
        """
        vectors = self.model.pooling(self.model.encoder(**inputs), spans)  # turns, pooled size
        with torch.autocast(vectors.device.type, enabled=False):
            logits = self.model.classifier(vectors.float())  # turns, intents
        if not self.training:
            return 1 - logits.softmax(1).gather(1, labels[:, None]).mean()
        smoothing = self.settings.label_smoothing
        losses = F.cross_entropy(logits, labels, reduction="none", label_smoothing=smoothing)
        losses = losses + self.settings.tree_loss_weight * self.tree_loss(vectors, labels)
        return ranks.batch_mean(losses.sum(), len(labels))
