"""A one-pass model as it is exported for chats: it can go on from earlier turns' keys and values.

Shapes: B windows, T new tokens, P earlier tokens, A attention heads, S the size of a head.
"""

import torch
from torch import Tensor, nn

from askahead.tasks.interpret.inputs.past import PastShape, Reach
from askahead.tasks.interpret.model.sam_bert import Embedder, SamBert


class Resumable(nn.Module):
    """No turn attends to a later one, so what it offers to later turns never changes."""

    def __init__(self, model: SamBert | Embedder) -> None:
        super().__init__()
        self.model = model
        shape, scope = model.encoder.shape, model.encoder.scope
        self.heads: dict[Reach, list[int]] = {}
        for head, (level, _) in enumerate(scope.heads):
            reach: Reach = "far" if scope.levels[level] == "dialogue" else "near"
            self.heads.setdefault(reach, []).append(head)
        self.order = torch.tensor([at for heads in self.heads.values() for at in heads]).argsort()
        self.past_shape = PastShape(
            layers=shape.layers,
            heads={reach: len(heads) for reach, heads in self.heads.items()},
            head_size=shape.hidden_size // shape.heads,
        )

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        """From the model's own inputs and then a past: its output, and then the next past."""
        tokens, positions, segments, utterances, pairs, spans, *earlier = inputs
        encoder, past = self.model.encoder, dict(zip(self.past_shape.axes, earlier, strict=True))

        def with_past(reach: Reach, part: str, new: Tensor) -> Tensor:
            both = torch.cat([past[f"{reach}_{part}"], new], 1)
            past[f"{reach}_{part}"] = both if reach == "far" else new
            return both

        states, scopes = encoder.embeddings(tokens, positions, segments), {}
        shape, length, size = states.shape, states.shape[1], self.past_shape.head_size
        for reach, heads in self.heads.items():
            attended = with_past(reach, "utterances", utterances)
            scope = encoder.scope(utterances, pairs, attended, heads)  # B, A, T, P + T
            if encoder.distances:
                total = attended.shape[1]
                scope = scope + encoder.distances(total, first=total - length)[heads]
            scopes[reach] = scope.flatten(0, 1)
        states = states.flatten(0, 1)
        for depth, layer in enumerate(encoder.stack):
            projected, read = layer.project(states, length), []
            for reach, heads in self.heads.items():
                query, key, value = projected[:, :, heads].reshape(3, -1, length, size).unbind()
                keys = with_past(reach, f"keys_{depth}", key)
                values = with_past(reach, f"values_{depth}", value)
                by_head = layer.attend(query, keys, values, scopes[reach])
                read.append(by_head.view(-1, len(heads), length, size))
            states = layer.update(states, torch.cat(read, 1)[:, self.order])
        return self.model.head(states.view(shape), spans), *past.values()
