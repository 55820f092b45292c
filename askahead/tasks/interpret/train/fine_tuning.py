"""Fine-tunes SAM-BERT on labelled turns, starting from a pre-trained encoder."""

from collections.abc import Container
from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from askahead.data.intent_tree import IntentTree
from askahead.records.training import Fit, OnProgress
from askahead.tasks.interpret.inputs.conversations import Conversation, Corpus
from askahead.tasks.interpret.inputs.sequences import Batch, Layout, Utterance, Window
from askahead.tasks.interpret.model.pretrained import Pretrained
from askahead.tasks.interpret.model.sam_bert import CosineClassifier, Pooling, SamBert
from askahead.tasks.interpret.spec import InterpretTraining, ModelSettings
from askahead.tasks.interpret.train.centroids import intent_centroids
from askahead.tasks.interpret.train.gibberish import with_gibberish
from askahead.tasks.interpret.train.loss import Objective
from askahead.training.checkpoint import Checkpoint
from askahead.training.plan import TrainingPlan, warm_up_then_fade
from askahead.training.trainer import Dataset, Trainer

_SCRATCH_LR = 1e-3
# By the number of labelled turns. A few teach little, and at a high rate they undo much.
_PUBLISHED_LR = {1_000: 8e-5, 8_000: 1.5e-4}
_WIDTH_OF_THOSE_RATES = 384  # a wider encoder gets less, in proportion
_HEAD_LR = 1e-3  # the least learning rate of the new layers on top of a published encoder
_MIN_STEPS_PER_EPOCH = 30
_MIN_EPOCHS, _USUAL_EPOCHS, _MAX_EPOCHS = 2, 4, 40
_TOKEN_BUDGET = 1_300_000  # over all epochs, so that a night on two cores stays short
_TURNS_FROM_SCRATCH = 16_000  # the labelled turns to train on over all epochs, from scratch


def fine_tune(
    corpus: Corpus,
    start: Pretrained,
    tree: IntentTree,
    settings: ModelSettings,
    training: InterpretTraining,
    on_progress: OnProgress,
    checkpoint: Checkpoint | None,
) -> tuple[SamBert, Fit]:
    layout, intents = start.layout(settings), corpus.intents
    chats = with_gibberish(corpus.train, settings.gibberish_share, training.seed)
    torch.manual_seed(training.seed)
    model = _initial_model(chats, intents, start, settings)
    train = labelled_dataset(chats, intents, layout, settings.word_dropout)
    dev = labelled_dataset(corpus.dev, intents, layout, word_dropout=0)
    plan = plan_for(start, settings, training.epochs or _epochs_for(train, start), train)
    trainer = Trainer(Objective(model, tree, settings), plan, training)
    return model, trainer.fit(train, dev, on_progress, checkpoint)


def labelled_windows(
    chats: list[Conversation], intents: Container[str], layout: Layout
) -> tuple[list[Window], list[str]]:
    """The windows that cover every turn labelled with one of `intents`, and those turns' labels."""
    chats = [chat for chat in chats if any(turn.intent for turn in chat)]
    windows: list[Window] = []
    labels: list[str] = []
    for chat, utterances in zip(chats, layout.tokenize(chats), strict=True):
        wanted = {i: t.intent for i, t in enumerate(chat) if t.intent and t.intent in intents}
        windows += layout.windows(utterances, list(wanted))
        labels += wanted.values()
    return windows, labels


def _initial_model(
    chats: list[Conversation], intents: list[str], start: Pretrained, settings: ModelSettings
) -> SamBert:
    """Put a new head on the encoder. A cosine classifier starts at the intents' centroids."""
    encoder = start.encoder(settings)
    pooling = Pooling(encoder.shape.hidden_size, settings.head)
    if settings.cosine_scale is None:
        return SamBert(encoder, pooling, nn.Linear(pooling.size, len(intents)))
    centroids = intent_centroids(chats, intents, start.layout(settings), encoder, pooling)
    classifier = CosineClassifier(centroids, centroids.mean(0), settings.cosine_scale)
    return SamBert(encoder, pooling, classifier)


def labelled_dataset(
    chats: list[Conversation], intents: list[str], layout: Layout, word_dropout: float
) -> Dataset:
    numbers = {intent: number for number, intent in enumerate(intents)}
    windows, names = labelled_windows(chats, numbers, layout)
    ends = np.cumsum([len(window.reads) for window in windows])
    labels = np.split(np.array([numbers[name] for name in names]), ends[:-1])

    def batch(rows: NDArray[np.int64], random: np.random.Generator) -> Batch:
        chosen = [_drop_words(windows[row], word_dropout, random) for row in rows]
        return layout.batch(chosen) | {"labels": np.concatenate([labels[row] for row in rows])}

    return Dataset(np.array(list(map(len, windows))), batch, len(names) / len(windows))


def _drop_words(window: Window, share: float, random: np.random.Generator) -> Window:
    """Word dropout. A turn that would lose all of its tokens keeps them all."""
    draws = iter(random.random(len(window)))
    utterances = [
        Utterance([word for word in words if next(draws) >= share] or words, by_user)
        for words, by_user in window.utterances
    ]
    return replace(window, utterances=utterances)


def _epochs_for(train: Dataset, start: Pretrained) -> int:
    """Choose the number of epochs from the size of the data.

    A published encoder gets few, since more passes over little data only undo its pre-training.
    """
    epochs = round(np.clip(_TOKEN_BUDGET / train.lengths.sum(), _MIN_EPOCHS, _USUAL_EPOCHS))
    if start.is_published:
        return epochs
    turns = len(train.lengths) * train.examples_per_row
    return round(np.clip(_TURNS_FROM_SCRATCH / turns, 2.5 * epochs, _MAX_EPOCHS))


def plan_for(
    start: Pretrained, settings: ModelSettings, epochs: int, train: Dataset
) -> TrainingPlan:
    turns = len(train.lengths) * train.examples_per_row
    published = float(np.interp(turns, [*_PUBLISHED_LR], [*_PUBLISHED_LR.values()]))
    published *= min(1, _WIDTH_OF_THOSE_RATES / start.origin.shape.hidden_size)
    rate = settings.learning_rate or (published if start.is_published else _SCRATCH_LR)
    head_multiple = max(1, _HEAD_LR / rate) if start.is_published else 1
    return TrainingPlan(
        epochs=epochs,
        batch_size=settings.batch_size,
        learning_rate=rate,
        schedule=warm_up_then_fade(epochs),
        rate_of=lambda name: 1 if name.startswith("model.encoder.") else head_multiple,
        min_steps_per_epoch=_MIN_STEPS_PER_EPOCH,
        weight_decay=settings.weight_decay,
        mixed_on_cpu=start.origin.shape.gains_from_bfloat16,
    )
