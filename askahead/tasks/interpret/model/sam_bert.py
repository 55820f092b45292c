"""SAM-BERT: the encoder, and the head that reads an intent off it (Table 4)."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from askahead.tasks.interpret.inputs.sequences import PADDING
from askahead.tasks.interpret.model.encoder import SamEncoder
from askahead.tasks.interpret.spec import HeadPart

_CNN_WIDTHS = (1, 3, 5)
_CNN_CHANNELS = 64


class Pooling(nn.Module):
    """One vector for each span: its first token, its tokens' mean, and a CNN over them."""

    def __init__(self, hidden_size: int, parts: Sequence[HeadPart]) -> None:
        super().__init__()
        self.parts = parts
        widths = _CNN_WIDTHS if "cnn" in self.parts else ()
        self.convolutions = nn.ModuleList(
            nn.Conv1d(hidden_size, _CNN_CHANNELS, width, padding=width // 2) for width in widths
        )
        self.size = hidden_size * len({"cls", "mean"} & {*self.parts}) + _CNN_CHANNELS * len(widths)

    def forward(self, states: Tensor, spans: Tensor) -> Tensor:
        real = (spans != PADDING)[:, :, None]
        tokens = (
            F.embedding(spans.clamp(min=0), states.flatten(0, 1)) * real
        )  # [rows, span, hidden]
        pooled = [tokens[:, 0]] if "cls" in self.parts else []
        if "mean" in self.parts:
            pooled.append(tokens.sum(1) / real.sum(1))
        for convolution in self.convolutions:
            found = convolution(tokens.transpose(1, 2)).relu() * real.transpose(1, 2)
            pooled.append(found.amax(2))
        return torch.cat(pooled, dim=1)


class CosineClassifier(nn.Module):
    """A logit is the nearness to an intent's own vector, which can start at its centroid."""

    def __init__(self, centroids: Tensor, centre: Tensor, scale: float) -> None:
        super().__init__()
        self.scale = scale
        self.centre = nn.Parameter(centre.clone())
        self.intents = nn.Parameter(F.normalize(centroids - centre))

    def forward(self, vectors: Tensor) -> Tensor:
        return self.scale * F.normalize(vectors - self.centre) @ F.normalize(self.intents).T


class SamBert(nn.Module):
    def __init__(self, encoder: SamEncoder, pooling: Pooling, classifier: nn.Module) -> None:
        super().__init__()
        self.encoder, self.pooling, self.classifier = encoder, pooling, classifier

    def forward(
        self,
        tokens: Tensor,
        positions: Tensor,
        segments: Tensor,
        utterances: Tensor,
        pairs: Tensor,
        spans: Tensor,
    ) -> Tensor:
        """Logits: [rows, intents]."""
        states = self.encoder(tokens, positions, segments, utterances, pairs)
        return self.classifier(self.pooling(states, spans))
