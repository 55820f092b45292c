"""The inputs through which an exported model goes on from turns that it has already read."""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from askahead.common.document import Document

Reach = Literal["near", "far"]
"""The heads of the dialogue level are far, and keep every earlier token. The others look back one
turn at most, so they keep only the tokens of the last run."""
Past = dict[str, NDArray[Any]]
"""For each reach: the number of each earlier token's turn, and each layer's keys and values."""


class PastShape(Document):
    layers: int
    heads: dict[Reach, int]
    head_size: int

    def blank(self, windows: int, tokens: int = 0) -> Past:
        """A past of zeros. By default it is that of windows which have no earlier turns."""
        past: Past = {}
        for reach, heads in self.heads.items():
            past[f"{reach}_utterances"] = np.zeros((windows, tokens), np.int64)
            states = np.zeros((windows * heads, tokens, self.head_size), np.float32)
            for depth in range(self.layers):
                past[f"{reach}_keys_{depth}"] = past[f"{reach}_values_{depth}"] = states
        return past

    @property
    def axes(self) -> dict[str, tuple[str, ...]]:
        """The inputs, in order, and the dynamic axes of each."""
        return {name: (f"{name}_rows", f"{name}_tokens") for name in self.blank(windows=1)}
