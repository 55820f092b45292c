"""What fine-tuning minimizes: hierarchical multi-grained classification (section 2.2)."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from askahead.data.intent_tree import IntentTree
from askahead.tasks.interpret.model.sam_bert import SamBert
from askahead.tasks.interpret.spec import ModelSettings
from askahead.training import ranks
from askahead.training.tree_loss import TreeLoss


class Objective(nn.Module):
    def __init__(self, model: SamBert, tree: IntentTree, settings: ModelSettings) -> None:
        super().__init__()
        self.model, self.settings = model, settings
        self.tree_loss = TreeLoss(tree.with_unk(), model.pooling.size)

    def forward(self, labels: Tensor, spans: Tensor, **inputs: Tensor) -> Tensor:
        """The mean loss. Outside training it is the probability that goes to wrong intents.

        Cross-entropy on dev rows rises over a few mislabelled ones while accuracy still gains.
        """
        vectors = self.model.pooling(self.model.encoder(**inputs), spans)
        with torch.autocast(vectors.device.type, enabled=False):
            logits = self.model.classifier(vectors.float())
        if not self.training:
            return 1 - logits.softmax(1).gather(1, labels[:, None]).mean()
        smoothing = self.settings.label_smoothing
        losses = F.cross_entropy(logits, labels, reduction="none", label_smoothing=smoothing)
        losses = losses + self.settings.tree_loss_weight * self.tree_loss(vectors, labels)
        return ranks.batch_mean(losses.sum(), len(labels))
