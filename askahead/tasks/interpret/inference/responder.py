"""Answers the server's queries, one conversation at a time, with an exported SAM-BERT."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from askahead.data.intent_tree import TREE_FILE, IntentTree
from askahead.protocols.inference import Responder
from askahead.tasks.interpret.inference.interpreter import Interpreter
from askahead.tasks.interpret.inputs.conversations import Turn
from askahead.tasks.interpret.queries import InterpretQuery


class InterpretResponder(Responder):
    def __init__(self, bundle: Path, memory: Path | None = None) -> None:
        self._interpreter = Interpreter(bundle, memory, is_serving=True)
        self._paths = IntentTree.load(bundle / TREE_FILE).paths()

    @property
    def intents(self) -> list[str]:
        return self._interpreter.intents

    def scores(self, query: InterpretQuery, time: int) -> NDArray[np.float32]:
        logits = self._interpreter.logits([_turns_of(query)], [[len(query.turns) - 1]])
        return self._interpreter.info.calibration.scores(logits)[0]

    def details(self, query: InterpretQuery, time: int, best: list[int]) -> dict[str, Any]:
        intent = self.intents[best[0]]
        path = self._paths.get(intent, [intent])
        turns_read = self._interpreter.turns_read(_turns_of(query))
        return {"intent": intent, "path": path, "turns_read": turns_read}


def _turns_of(query: InterpretQuery) -> list[Turn]:
    return [Turn(turn.text.strip(), turn.role == "user") for turn in query.turns]
