"""Trains SAM-BERT on a corpus, then calibrates it and exports its bundle."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from safetensors.torch import save_file

from askahead.data.intent_tree import TREE_FILE, UNK, IntentTree
from askahead.protocols.recipe import WEIGHTS_FILE, TrainedModel
from askahead.records.training import OnProgress
from askahead.tasks.interpret.inference.calibration import Calibration
from askahead.tasks.interpret.inference.info import (
    INTERPRETER_FILE,
    InterpreterInfo,
    words_in,
)
from askahead.tasks.interpret.inference.network import Network
from askahead.tasks.interpret.inputs.conversations import Corpus, turns_of
from askahead.tasks.interpret.inputs.sequences import INPUT_AXES, Batch, Layout, Utterance, Window
from askahead.tasks.interpret.model.pretrained import ORIGIN_FILE, Pretrained
from askahead.tasks.interpret.model.resumable import Resumable
from askahead.tasks.interpret.model.sam_bert import Embedder, SamBert
from askahead.tasks.interpret.spec import InterpretTraining, ModelSettings
from askahead.tasks.interpret.train.fine_tuning import fine_tune, labelled_windows
from askahead.tasks.interpret.train.gibberish import nonsense_texts
from askahead.tasks.interpret.train.meaning_export import export_meaning
from askahead.tasks.interpret.train.quantizing import to_int8, to_int8_if_harmless
from askahead.tasks.interpret.train.remembering import remember
from askahead.tasks.interpret.train.threshold import Trials
from askahead.training.checkpoint import Checkpoint
from askahead.training.export import export_error, export_onnx

_FAR_SHARE = 0.05  # the fraction of known turns that count as far from every intent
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
    """Write the model's bundle, and calibrate it on the dev rows.

    Returns the largest difference between torch's and ONNX's outputs, before any quantization.
    """
    layout, intents = start.layout(settings), corpus.intents
    embedder = Embedder(model, start.is_published) if settings.answer_from == "examples" else None
    exported, reads_context = (embedder or model).eval(), not embedder or corpus.has_context
    resumable = Resumable(exported) if layout.one_pass and reads_context else None
    labelled = (turn for turn in turns_of(corpus.train) if turn.intent)
    InterpreterInfo(
        intents=intents,
        one_pass=layout.one_pass,
        max_tokens=layout.max_tokens,
        known_words=sorted({word for turn in labelled for word in words_in(turn.text)}),
        vector_size=embedder.size if embedder else None,
        reads_context=reads_context,
        past=resumable.past_shape if resumable else None,
        answers_unk=settings.unk_share != 0,
    ).save(bundle / INTERPRETER_FILE)
    tree.save(bundle / TREE_FILE)
    start.origin.save(bundle / ORIGIN_FILE)
    start.vocabulary.save(bundle)
    save_file(model.state_dict(), bundle / WEIGHTS_FILE)

    dev, labels = labelled_windows(corpus.dev, {*intents}, layout)
    export_network(resumable or exported, layout, bundle)
    checked = _export_check_batches(layout, dev)
    if resumable:
        checked = (batch | resumable.past_shape.blank(len(batch["tokens"])) for batch in checked)
    as_scores = np.asarray if embedder else Calibration().scores
    error = export_error(resumable or exported, checked, bundle, as_scores)
    if settings.int8:
        to_int8(bundle)
    elif settings.int8 is None and start.is_published:
        to_int8_if_harmless(bundle, corpus.dev)
    if embedder:
        nonsense = nonsense_texts(corpus.train, settings.gibberish_share, seed=0)
        share = settings.unk_share_given(corpus.unk_share)
        trials = remember(bundle, corpus, nonsense, share, is_published=start.is_published)
    else:
        numbers = np.array([intents.index(label) for label in labels])
        trials = Trials(Network(bundle).outputs(dev), numbers, np.ones(len(labels)))
    _calibrate(bundle, trials, settings)
    export_meaning(start, corpus, bundle)
    return error


def export_network(model: SamBert | Embedder | Resumable, layout: Layout, bundle: Path) -> None:
    example, past_axes = made_up_batch(layout, windows=2, turns=3, words=4), {}
    if isinstance(model, Resumable):
        example |= model.past_shape.blank(len(example["tokens"]), tokens=5)
        past_axes = model.past_shape.axes
    present = {f"next_{name}": [f"next_{a}" for a in axes] for name, axes in past_axes.items()}
    export_onnx(model.eval(), example, {**INPUT_AXES, **past_axes}, bundle, more_outputs=present)


def _calibrate(bundle: Path, trials: Trials, settings: ModelSettings) -> None:
    info = InterpreterInfo.load(bundle / INTERPRETER_FILE)
    logits, labels, weights = trials
    threshold = settings.unk_threshold if info.answers_unk else None
    info.calibration = Calibration.fit(logits, labels, threshold or 0, weights)
    if len(known := logits[labels != info.intents.index(UNK), :-1]):
        info.far_below = float(np.quantile(known.max(axis=1), _FAR_SHARE))
    info.save(bundle / INTERPRETER_FILE)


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


def _export_check_batches(layout: Layout, dev: list[Window]) -> Iterator[Batch]:
    """The batches on which the export is checked: some dev windows, and extreme shapes."""
    yield from (batch for _, batch in layout.batches(dev[:_DEV_WINDOWS_CHECKED]))
    longest = layout.max_tokens // 2 - 2
    for windows, turns, words in [(1, 1, 0), (5, 1, 1), (1, 9, longest), (3, 200, 2)]:
        yield made_up_batch(layout, windows, turns, words)
