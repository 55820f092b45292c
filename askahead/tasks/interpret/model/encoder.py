"""SAM-BERT's stack of sparse-to-dense attentive encoders (the paper's section 2.2, Figure 2).

Shapes: B windows, T tokens in a window, H hidden size, A attention heads, S the size of a head.
"""

from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor, nn

from askahead.common.document import Document
from askahead.tasks.interpret.inputs.sequences import CLS_UTTERANCE, PADDING
from askahead.tasks.interpret.spec import Level, ModelSettings

_MASKED = -1e4  # added to a masked attention score; finite, so a row of padding gives no NaN


class Shape(Document):
    """The dimensions of an encoder."""

    vocabulary_size: int
    embedding_size: int | None
    """The size of factorized embeddings before their projection, or None if not factorized."""
    hidden_size: int
    feed_forward_size: int
    heads: int
    layers: int
    shared_layers: bool
    max_positions: int
    gelu: Literal["none", "tanh"] = "none"
    norm_epsilon: float = 1e-12
    relative_reach: int = 0
    """The furthest distance between tokens that has an attention bias of its own, or 0."""

    @property
    def gains_from_bfloat16(self) -> bool:
        """Whether bfloat16 pays off on a CPU. With small matrices, the casts cost too much."""
        return self.hidden_size >= 128


class Embeddings(nn.Module):
    """The sum of word, position and segment (speaker) embeddings: [B, T] -> [B, T, H]."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        size = shape.embedding_size or shape.hidden_size
        self.words = nn.Embedding(shape.vocabulary_size, size)
        self.positions = nn.Embedding(shape.max_positions, size)
        self.segments = nn.Embedding(2, size)
        self.norm = nn.LayerNorm(size, shape.norm_epsilon)
        self.project = nn.Linear(size, shape.hidden_size) if shape.embedding_size else nn.Identity()

    def forward(self, tokens: Tensor, positions: Tensor, segments: Tensor) -> Tensor:
        summed = self.words(tokens).float() + self.positions(positions) + self.segments(segments)
        return self.project(self.norm(summed))


class Scope(nn.Module):
    """The attention masks. Heads are divided among the utterance, pair and dialogue levels."""

    def __init__(self, levels: Sequence[Level], heads: int, one_pass: bool) -> None:
        super().__init__()
        self.levels, self.one_pass = levels, one_pass
        groups = [head * len(levels) // heads for head in range(heads)]
        # Each head's level, and its penalty for each turn of distance: 1, 1/2, 1/4... in a group.
        self.heads = [(level, 0.5 ** (at - groups.index(level))) for at, level in enumerate(groups)]

    def forward(
        self,
        utterances: Tensor,
        pairs: Tensor,
        attended: Tensor | None = None,
        heads: Sequence[int] | None = None,
    ) -> Tensor:
        """The bias that is added to the attention scores, [B, A, T attending, T attended].

        `utterances` and `pairs`, both [B, T], number each token's turn and its question-answer
        pair. In one pass, `attended` may number the turns of some earlier tokens and of these.
        With `heads`, the bias is for those alone.
        """
        attended = utterances if attended is None else attended
        turns_back = utterances[:, :, None] - attended[:, None, :]  # B, T, T
        real = (attended != PADDING)[:, None, :].expand_as(turns_back)
        if self.one_pass:
            # A query's own answer comes later, so it is paired with the turn that it replies to.
            sees = {"pair": (turns_back >= 0) & (turns_back <= 1), "dialogue": turns_back >= 0}
        else:
            sees = {"pair": pairs[:, :, None] == pairs[:, None, :], "dialogue": real}
        sees["utterance"] = turns_back == 0
        is_cls = (utterances == CLS_UTTERANCE)[:, :, None]
        biases = [torch.where((sees[level] | is_cls) & real, 0.0, _MASKED) for level in self.levels]
        # In one pass, positions restart with each turn, so only this penalty tells their order.
        age = turns_back.abs() * float(self.one_pass)
        wanted = self.heads if heads is None else [self.heads[head] for head in heads]
        return torch.stack([biases[level] - fading * age for level, fading in wanted], dim=1)


class Distances(nn.Module):
    """MPNet's relative positions: each head's learned bias for how far away a token is."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.reach = shape.relative_reach
        self.biases = nn.Embedding(2 * self.reach + 1, shape.heads)

    def forward(self, tokens: int, first: int = 0) -> Tensor:
        """The bias that every layer adds to its attention scores, [A, T attending, T attended].

        Only the tokens from `first` on attend.
        """
        places = torch.arange(tokens, device=self.biases.weight.device)
        offsets = (places[None, :] - places[first:, None]).clamp(-self.reach, self.reach)
        return self.biases(offsets + self.reach).permute(2, 0, 1)


class Layer(nn.Module):
    """A post-norm transformer layer, as in BERT."""

    def __init__(self, shape: Shape, dropout: float) -> None:
        super().__init__()
        size = shape.hidden_size
        self.heads, self.head_size = shape.heads, size // shape.heads
        self.query_key_value = nn.Linear(size, 3 * size)
        self.attention_out = nn.Linear(size, size)
        self.attention_norm = nn.LayerNorm(size, shape.norm_epsilon)
        self.widen = nn.Linear(size, shape.feed_forward_size)
        self.gelu = nn.GELU(shape.gelu)
        self.narrow = nn.Linear(shape.feed_forward_size, size)
        self.norm = nn.LayerNorm(size, shape.norm_epsilon)
        self.dropout = nn.Dropout(dropout)

    def forward(self, states: Tensor, scope: Tensor, tokens: int) -> Tensor:
        """Transform `states`, [B * T, H], under the attention bias `scope`, [B * A, T, T].

        The states are kept flat because that exports to the fewest ONNX operations.
        """
        each_head = -1, tokens, self.head_size
        query, key, value = self.project(states, tokens).reshape(3, *each_head).unbind()
        attended = self.attend(query, key, value, scope)
        return self.update(states, attended.view(-1, self.heads, tokens, self.head_size))

    def project(self, states: Tensor, tokens: int) -> Tensor:
        """The queries, keys and values, [3, B, A, T, S]."""
        projected = self.query_key_value(states).view(-1, tokens, 3, self.heads, self.head_size)
        return projected.permute(2, 0, 3, 1, 4)

    def attend(self, query: Tensor, key: Tensor, value: Tensor, scope: Tensor) -> Tensor:
        """What each head reads for each token, [B * A, T, S]."""
        # Written out, because torch's fused attention is up to ten times slower to train on a CPU.
        scores = torch.baddbmm(scope, query, key.transpose(1, 2), alpha=self.head_size**-0.5)
        return scores.softmax(-1) @ value

    def update(self, states: Tensor, attended: Tensor) -> Tensor:
        """The rest of the layer, given what its heads have read, [B, A, T, S]."""
        joined = attended.transpose(1, 2).reshape(-1, self.heads * self.head_size)
        attended = self.attention_out(joined)
        states = self.attention_norm(states + self.dropout(attended))
        return self.norm(states + self.dropout(self.narrow(self.gelu(self.widen(states)))))


class SamEncoder(nn.Module):
    """The embeddings and the transformer layers, whose weights may be shared as in ALBERT."""

    def __init__(self, shape: Shape, settings: ModelSettings) -> None:
        super().__init__()
        self.shape = shape
        self.embeddings = Embeddings(shape)
        self.dropout = nn.Dropout(settings.dropout)
        self.scope = Scope(settings.attention, shape.heads, settings.one_pass)
        self.distances = Distances(shape) if shape.relative_reach else None
        distinct = 1 if shape.shared_layers else shape.layers
        self.layers = nn.ModuleList(Layer(shape, settings.dropout) for _ in range(distinct))

    def forward(
        self, tokens: Tensor, positions: Tensor, segments: Tensor, utterances: Tensor, pairs: Tensor
    ) -> Tensor:
        """Encode a batch of windows. Each input is [B, T], and the result is [B, T, H]."""
        states = self.dropout(self.embeddings(tokens, positions, segments))
        scope = self.scope(utterances, pairs)
        if self.distances:
            scope = scope + self.distances(states.shape[1])
        scope = scope.flatten(0, 1)  # B * A, T, T
        if torch.is_autocast_enabled(states.device.type):  # cast once, not in every layer
            scope = scope.to(torch.get_autocast_dtype(states.device.type))
        shape, states = states.shape, states.flatten(0, 1)
        for layer in self.stack:
            states = layer(states, scope, shape[1])
        return states.view(shape)

    @property
    def stack(self) -> list[Layer]:
        """The layer that runs at each depth."""
        layers = [each for each in self.layers if isinstance(each, Layer)]
        return [layers[depth % len(layers)] for depth in range(self.shape.layers)]
