"""Turns a bundle into 8-bit integers, which about halves the time of a request."""

import shutil
import tempfile
from pathlib import Path

import numpy as np

from askahead.scoring.onnx_model import MODEL_FILE
from askahead.tasks.interpret.inference.interpreter import (
    INTERPRETER_FILE,
    Interpreter,
    InterpreterInfo,
)
from askahead.tasks.interpret.inputs.conversations import Conversation
from askahead.training.export import WEIGHTS_FILE, quantize

_MOST_ANSWERS_CHANGED = 0.02
_CONVERSATIONS_TRIED = 1_000


def to_int8(bundle: Path) -> None:
    quantize(bundle)
    info = InterpreterInfo.load(bundle / INTERPRETER_FILE)
    info.model_copy(update={"int8": True}).save(bundle / INTERPRETER_FILE)


def to_int8_if_harmless(bundle: Path, dev: list[Conversation]) -> None:
    """Some encoders have outliers that 8 bits cannot hold, and a first model has no live rival."""
    with tempfile.TemporaryDirectory() as folder:
        trial = Path(folder)
        shutil.copytree(
            bundle, trial, ignore=shutil.ignore_patterns(WEIGHTS_FILE), dirs_exist_ok=True
        )
        to_int8(trial)
        before, after = (_answers(each, dev[:_CONVERSATIONS_TRIED]) for each in (bundle, trial))
        if np.mean(before != after) <= _MOST_ANSWERS_CHANGED:
            for name in (MODEL_FILE, INTERPRETER_FILE):
                shutil.copyfile(trial / name, bundle / name)


def _answers(bundle: Path, chats: list[Conversation]) -> np.typing.NDArray[np.intp]:
    model = Interpreter(bundle)
    asked = ([at for at, turn in enumerate(chat) if turn.by_user] for chat in chats)
    return model.info.calibration.scores(model.logits(chats, asked)).argmax(axis=1)
