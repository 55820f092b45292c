"""Quantizes a bundle to 8-bit integers, which roughly halves the time of a request."""

import shutil
import tempfile
from pathlib import Path

from askahead.protocols.recipe import WEIGHTS_FILE
from askahead.scoring.onnx_model import MODEL_FILE
from askahead.tasks.interpret.inference.info import INTERPRETER_FILE, InterpreterInfo
from askahead.tasks.interpret.inference.network import Network, Outputs
from askahead.tasks.interpret.inputs.conversations import Conversation
from askahead.training.export import quantize

_MAX_CHANGED_SHARE = 0.02
_MIN_COSINE = 0.97  # between a turn's vectors before and after
_MAX_CONVERSATIONS = 200


def to_int8(bundle: Path) -> None:
    quantize(bundle)
    info = InterpreterInfo.load(bundle / INTERPRETER_FILE)
    info.model_copy(update={"int8": True}).save(bundle / INTERPRETER_FILE)


def to_int8_if_harmless(bundle: Path, dev: list[Conversation]) -> None:
    """Quantize the bundle, unless that changes more than 2% of its outputs on the dev turns.

    Some encoders have outliers that 8 bits cannot hold. The gate may miss the damage, since a first
    model has no live model to be compared with.
    """
    with tempfile.TemporaryDirectory() as folder:
        trial = Path(folder)
        shutil.copytree(
            bundle, trial, ignore=shutil.ignore_patterns(WEIGHTS_FILE), dirs_exist_ok=True
        )
        to_int8(trial)
        before, after = (_outputs(each, dev[:_MAX_CONVERSATIONS]) for each in (bundle, trial))
        if InterpreterInfo.load(bundle / INTERPRETER_FILE).vector_size:
            is_changed = (before * after).sum(axis=1) < _MIN_COSINE
        else:
            is_changed = before.argmax(axis=1) != after.argmax(axis=1)
        if is_changed.mean() <= _MAX_CHANGED_SHARE:
            for name in (MODEL_FILE, INTERPRETER_FILE):
                shutil.copyfile(trial / name, bundle / name)


def _outputs(bundle: Path, chats: list[Conversation]) -> Outputs:
    network = Network(bundle)
    user_turns = ([i for i, turn in enumerate(chat) if turn.by_user] for chat in chats)
    return network.outputs(network.windows(chats, user_turns))
