"""Quantizes a bundle to 8-bit integers, which roughly halves the time of a request."""

import shutil
import tempfile
from pathlib import Path

import numpy as np

from askahead.protocols.recipe import WEIGHTS_FILE
from askahead.scoring.onnx_model import MODEL_FILE
from askahead.tasks.interpret.inference.interpreter import (
    INTERPRETER_FILE,
    Interpreter,
    InterpreterInfo,
)
from askahead.tasks.interpret.inputs.conversations import Conversation
from askahead.training.export import quantize

_MAX_CHANGED_SHARE = 0.02
_MAX_CONVERSATIONS = 1_000


def to_int8(bundle: Path) -> None:
    quantize(bundle)
    info = InterpreterInfo.load(bundle / INTERPRETER_FILE)
    info.model_copy(update={"int8": True}).save(bundle / INTERPRETER_FILE)


def to_int8_if_harmless(bundle: Path, dev: list[Conversation]) -> None:
    """Quantize the bundle, unless that changes more than 2% of its answers on the dev turns.

    Some encoders have outliers that 8 bits cannot hold. The gate may miss the damage, since a first
    model has no live model to be compared with.
    """
    with tempfile.TemporaryDirectory() as folder:
        trial = Path(folder)
        shutil.copytree(
            bundle, trial, ignore=shutil.ignore_patterns(WEIGHTS_FILE), dirs_exist_ok=True
        )
        to_int8(trial)
        before, after = (_answers(each, dev[:_MAX_CONVERSATIONS]) for each in (bundle, trial))
        if np.mean(before != after) <= _MAX_CHANGED_SHARE:
            for name in (MODEL_FILE, INTERPRETER_FILE):
                shutil.copyfile(trial / name, bundle / name)


def _answers(bundle: Path, chats: list[Conversation]) -> np.typing.NDArray[np.intp]:
    model = Interpreter(bundle)
    user_turns = ([i for i, turn in enumerate(chat) if turn.by_user] for chat in chats)
    return model.info.calibration.scores(model.logits(chats, user_turns)).argmax(axis=1)
