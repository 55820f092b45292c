"""The stack of sparse-to-dense attentive encoders (section 2.2, Figure 2)."""

from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor, nn

from askahead.common.document import Document
from askahead.tasks.interpret.inputs.sequences import CLS_UTTERANCE, PADDING
from askahead.tasks.interpret.spec import Level, ModelSettings

_UNSEEN = -1e4  # added to a score; finite, so that a row of padding gives no NaN


class Shape(Document):
    vocabulary_size: int
    embedding_size: int | None
    """Where embeddings are factorized, their size before they are projected."""
    hidden_size: int
    feed_forward_size: int
    heads: int
    layers: int
    shared_layers: bool
    max_positions: int
    gelu: Literal["none", "tanh"] = "none"
    norm_epsilon: float = 1e-12

    @property
    def gains_from_bfloat16(self) -> bool:
        """On a CPU, small matrices lose more to the casts."""
        return self.hidden_size >= 128


class Embeddings(nn.Module):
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
    """What each head may attend to: one group of heads for each level."""

    def __init__(self, levels: Sequence[Level], heads: int, one_pass: bool) -> None:
        super().__init__()
        self.levels, self.one_pass = levels, one_pass
        groups = [head * len(levels) // heads for head in range(heads)]
        self.heads = [(level, 0.5 ** (at - groups.index(level))) for at, level in enumerate(groups)]

    def forward(self, utterances: Tensor, pairs: Tensor) -> Tensor:
        """What to add to the attention scores: [windows, heads, attending, attended]."""
        turns_back = utterances[:, :, None] - utterances[:, None, :]
        real = (utterances != PADDING)[:, None, :].expand_as(turns_back)
        if self.one_pass:
            # A query's own answer comes later, so it is paired with the turn that it replies to.
            sees = {"pair": (turns_back >= 0) & (turns_back <= 1), "dialogue": turns_back >= 0}
        else:
            sees = {"pair": pairs[:, :, None] == pairs[:, None, :], "dialogue": real}
        sees["utterance"] = turns_back == 0
        is_cls = (utterances == CLS_UTTERANCE)[:, :, None]
        biases = [torch.where((sees[level] | is_cls) & real, 0.0, _UNSEEN) for level in self.levels]
        # In one pass positions restart with each turn, so fading is what orders the turns.
        age = turns_back.abs() * float(self.one_pass)
        return torch.stack([biases[level] - fading * age for level, fading in self.heads], dim=1)


class Layer(nn.Module):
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
        """States are [windows * tokens, hidden_size], which exports to the fewest operations."""
        heads, size = self.heads, self.head_size
        projected = self.query_key_value(states).view(-1, tokens, 3, heads, size)
        query, key, value = projected.permute(2, 0, 3, 1, 4).reshape(3, -1, tokens, size).unbind()
        # Written out, because torch's fused attention is up to ten times slower to train on a CPU.
        scores = torch.baddbmm(scope, query, key.transpose(1, 2), alpha=size**-0.5)
        attended = (scores.softmax(-1) @ value).view(-1, heads, tokens, size)
        attended = self.attention_out(attended.transpose(1, 2).reshape(-1, heads * size))
        states = self.attention_norm(states + self.dropout(attended))
        return self.norm(states + self.dropout(self.narrow(self.gelu(self.widen(states)))))


class SamEncoder(nn.Module):
    def __init__(self, shape: Shape, settings: ModelSettings) -> None:
        super().__init__()
        self.shape = shape
        self.embeddings = Embeddings(shape)
        self.dropout = nn.Dropout(settings.dropout)
        self.scope = Scope(settings.attention, shape.heads, settings.one_pass)
        distinct = 1 if shape.shared_layers else shape.layers
        self.layers = nn.ModuleList(Layer(shape, settings.dropout) for _ in range(distinct))

    def forward(
        self, tokens: Tensor, positions: Tensor, segments: Tensor, utterances: Tensor, pairs: Tensor
    ) -> Tensor:
        """[windows, tokens, hidden_size]"""
        states = self.dropout(self.embeddings(tokens, positions, segments))
        scope = self.scope(utterances, pairs).flatten(0, 1)
        if torch.is_autocast_enabled(states.device.type):  # or every layer would cast it anew
            scope = scope.to(torch.get_autocast_dtype(states.device.type))
        shape, states = states.shape, states.flatten(0, 1)
        for depth in range(self.shape.layers):
            states = self.layers[depth % len(self.layers)](states, scope, shape[1])
        return states.view(shape)
