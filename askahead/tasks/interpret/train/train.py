"""Trains SAM-BERT on a corpus, then calibrates it and exports its bundle."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file

from askahead.data.intent_tree import TREE_FILE, IntentTree
from askahead.protocols.recipe import WEIGHTS_FILE, TrainedModel
from askahead.records.training import OnProgress
from askahead.tasks.interpret.inference.calibration import Calibration
from askahead.tasks.interpret.inference.interpreter import (
    INTERPRETER_FILE,
    InterpreterInfo,
    words_in,
)
from askahead.tasks.interpret.inputs.conversations import Corpus, turns_of
from askahead.tasks.interpret.inputs.sequences import INPUT_AXES, Batch, Layout, Utterance, Window
from askahead.tasks.interpret.model.pretrained import ORIGIN_FILE, Pretrained
from askahead.tasks.interpret.model.sam_bert import SamBert
from askahead.tasks.interpret.spec import InterpretTraining, ModelSettings
from askahead.tasks.interpret.train.fine_tuning import fine_tune, labelled_windows
from askahead.tasks.interpret.train.meaning_export import export_meaning
from askahead.tasks.interpret.train.quantizing import to_int8, to_int8_if_harmless
from askahead.training.checkpoint import Checkpoint
from askahead.training.export import export_error, export_onnx

_FAR_SHARE = 0.05  # the fraction of dev turns that count as far from every intent
_DEV_WINDOWS_CHECKED = 64


def train(
    corpus: Corpus,
    start: Pretrained,
    tree: IntentTree,
    settings: ModelSettings,
    training: InterpretTraining,
    on_progress: OnProgress,
    checkpoint: Checkpoint | None = None,
) -> TrainedModel:
    model, fit = fine_tune(corpus, start, tree, settings, training, on_progress, checkpoint)
    return TrainedModel(fit, partial(_export, model, corpus, start, tree, settings))


def _export(
    model: SamBert,
    corpus: Corpus,
    start: Pretrained,
    tree: IntentTree,
    settings: ModelSettings,
    bundle: Path,
) -> float:
    """Calibrate the model on the dev rows, and write its bundle.

    Returns the largest difference between torch's and ONNX's scores, before any quantization.
    """
    layout, intents = start.layout(settings), corpus.intents
    dev, names = labelled_windows(corpus.dev, set(intents), layout)
    logits = _logits(model, layout, dev, (len(names), len(intents)))
    labels = np.array([intents.index(name) for name in names])
    calibration = Calibration.fit(logits, labels, settings.unk_threshold)
    labelled = (turn for turn in turns_of(corpus.train) if turn.intent)
    InterpreterInfo(
        intents=intents,
        one_pass=layout.one_pass,
        max_tokens=layout.max_tokens,
        calibration=calibration,
        far_below=np.quantile(logits[:, :-1].max(axis=1), _FAR_SHARE),
        known_words=sorted({word for turn in labelled for word in words_in(turn.text)}),
    ).save(bundle / INTERPRETER_FILE)

    tree.save(bundle / TREE_FILE)
    start.origin.save(bundle / ORIGIN_FILE)
    start.vocabulary.save(bundle)
    save_file(model.state_dict(), bundle / WEIGHTS_FILE)
    export_onnx(model, made_up_batch(layout, windows=2, turns=3, words=4), INPUT_AXES, bundle)
    error = export_error(model, _export_check_batches(layout, dev), bundle, calibration.scores)
    if settings.int8:
        to_int8(bundle)
    elif settings.int8 is None and start.is_published:
        to_int8_if_harmless(bundle, corpus.dev)
    export_meaning(start, corpus, bundle)
    return error


def made_up_batch(layout: Layout, windows: int, turns: int, words: int) -> Batch:
    """Random valid inputs of a given shape, with turns of different lengths."""
    random = np.random.default_rng(words)

    def window() -> Iterator[Window]:
        lengths = [*random.integers(words + 1, size=turns - 1), words]
        utterances = [
            Utterance(random.integers(layout.vocabulary.que, size=length).tolist(), i % 2 == 0)
            for i, length in enumerate(lengths)
        ]
        return layout.windows(utterances, sorted({0, turns - 1}))

    return layout.batch([each for _ in range(windows) for each in window()])


@torch.no_grad()
def _logits(
    model: SamBert, layout: Layout, windows: list[Window], shape: tuple[int, int]
) -> np.typing.NDArray[np.float32]:
    logits = np.zeros(shape, np.float32)
    for rows, batch in layout.batches(windows):
        logits[rows] = model(*map(torch.from_numpy, batch.values())).numpy()
    return logits


def _export_check_batches(layout: Layout, dev: list[Window]) -> Iterator[Batch]:
    """The batches on which the export is checked: some dev windows, and extreme shapes."""
    yield from (batch for _, batch in layout.batches(dev[:_DEV_WINDOWS_CHECKED]))
    longest = layout.max_tokens // 2 - 2
    for windows, turns, words in [(1, 1, 0), (5, 1, 1), (1, 9, longest), (3, 200, 2)]:
        yield made_up_batch(layout, windows, turns, words)
