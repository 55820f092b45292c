"""Runs only the new turns of a conversation, on the keys and values kept from its earlier ones.

What is kept is found by the turns' own tokens, and can be computed again from them. So an answer
is the same in any process, whatever that process has seen.
"""

import threading
from collections import OrderedDict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from askahead.scoring.onnx_model import OnnxModel
from askahead.tasks.interpret.inputs.past import Past, PastShape
from askahead.tasks.interpret.inputs.sequences import Layout, Utterance, Window

_MOST_BYTES = 128 * 2**20

Said = tuple[tuple[int, ...], ...]
"""The speaker and the tokens of each turn."""


class RecentPasts:
    """The pasts of the conversations that went on last, within a limit on their size."""

    def __init__(self, most_bytes: int = _MOST_BYTES) -> None:
        self._pasts, self._room = OrderedDict[Said, Past](), most_bytes
        self._lock = threading.Lock()

    def take(self, said: Said) -> Past | None:
        """Remove a past and return it, since a longer one is about to replace it."""
        with self._lock:
            past = self._pasts.pop(said, None)
            self._room += _bytes_of(past) if past else 0
            return past

    def put(self, said: Said, past: Past) -> None:
        with self._lock:
            if self._pasts.setdefault(said, past) is past:
                self._room -= _bytes_of(past)
            while self._room < 0:
                self._room += _bytes_of(self._pasts.popitem(last=False)[1])


class Resumer:
    def __init__(self, model: OnnxModel, layout: Layout, shape: PastShape, *, int8: bool) -> None:
        self._model, self._layout, self._int8 = model, layout, int8
        self._no_past, self._recent = shape.blank(windows=1), RecentPasts()

    def output(self, turns: Sequence[Utterance]) -> NDArray[np.float32]:
        """The model's output for the last turn of a window."""
        said = tuple((turn.by_user, *turn.words) for turn in turns)
        pauses = [count for count, turn in enumerate(turns[:-1], start=1) if turn.by_user]
        done, past = 0, self._no_past
        for count in reversed(pauses):
            if kept := self._recent.take(said[:count]):
                done, past = count, kept
                break
        # In int8, a result depends on which tokens run together. So there, a run always ends after
        # a user's turn, as it does when the turns come one by one.
        for stop in [*(count for count in pauses if self._int8 and count > done), len(turns)]:
            batch = self._layout.batch([Window([*turns[done:stop]], [stop - done - 1])])
            batch["utterances"] += done
            output, *present = self._model.outputs(batch | past)
            done, past = stop, dict(zip(past, present, strict=True))
        self._recent.put(said, past)
        return output


def _bytes_of(past: Past) -> int:
    return sum(each.nbytes for each in past.values())
