"""Masked words and dialogue structure prediction (section 2.2)."""

from dataclasses import replace
from enum import IntEnum

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn

from askahead.records.training import OnProgress
from askahead.tasks.interpret.inputs.conversations import Conversation, Corpus, turns_of
from askahead.tasks.interpret.inputs.sequences import PADDING, Batch, Layout, Utterance, Window
from askahead.tasks.interpret.model.encoder import SamEncoder
from askahead.tasks.interpret.model.pretrained import Pretrained
from askahead.tasks.interpret.spec import InterpretTraining, ModelSettings
from askahead.training import ranks
from askahead.training.checkpoint import Checkpoint
from askahead.training.plan import TrainingPlan, warm_up_then_fade
from askahead.training.trainer import Dataset, Trainer

NO_LABEL = -100  # what torch's cross-entropy skips

_PUBLISHED_RATE, _SCRATCH_RATE = 5e-5, 1e-3
_TURNS_TO_READ = 800_000  # by default, over all epochs
_MOST_EPOCHS = 10


class Structure(IntEnum):
    ORIGIN = 0
    PERMUTATION = 1
    REPLACEMENT = 2


class Objective(nn.Module):
    def __init__(self, encoder: SamEncoder, structure_weight: float) -> None:
        super().__init__()
        shape, size = encoder.shape, encoder.embeddings.words.embedding_dim
        self.encoder, self.structure_weight = encoder, structure_weight
        self.to_word = nn.Sequential(
            nn.Linear(shape.hidden_size, size), nn.GELU(), nn.LayerNorm(size)
        )
        self.word_bias = nn.Parameter(torch.zeros(shape.vocabulary_size))
        self.to_structure = nn.Linear(shape.hidden_size, len(Structure))

    def forward(self, words: Tensor, structures: Tensor, spans: Tensor, **inputs: Tensor) -> Tensor:
        states, words = self.encoder(**inputs).flatten(0, 1), words.flatten()
        masked = words != NO_LABEL
        table = self.encoder.embeddings.words.weight.float()
        guesses = F.linear(self.to_word(states[masked]), table, self.word_bias)
        structure_loss = _mean_loss(self.to_structure(states[spans[:, 0]]), structures)
        return _mean_loss(guesses, words[masked]) + self.structure_weight * structure_loss


def _mean_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """0, and not NaN, where nothing has a label."""
    total = F.cross_entropy(logits.float(), labels, reduction="sum")
    return ranks.batch_mean(total, (labels != NO_LABEL).sum())


def pretrain(
    corpus: Corpus,
    start: Pretrained,
    settings: ModelSettings,
    training: InterpretTraining,
    on_progress: OnProgress,
    checkpoint: Checkpoint | None = None,
) -> Pretrained:
    """No label is read."""
    turns, own = len(turns_of(corpus.train)), settings.pretraining
    epochs = own.epochs or int(np.clip(round(_TURNS_TO_READ / turns), 1, _MOST_EPOCHS))
    plan = TrainingPlan(
        epochs=epochs,
        batch_size=own.batch_size,
        learning_rate=own.learning_rate
        or (_PUBLISHED_RATE if start.is_published else _SCRATCH_RATE),
        schedule=warm_up_then_fade(epochs),
        weight_decay=settings.weight_decay,
        mixed_on_cpu=start.origin.shape.gains_from_bfloat16,
    )
    torch.manual_seed(training.seed)
    objective, layout = (
        Objective(start.encoder(settings), own.structure_weight),
        start.layout(settings),
    )
    train, dev = (_dataset(chats, layout, settings) for chats in (corpus.train, corpus.dev))
    Trainer(objective, plan, training).fit(train, dev, on_progress, checkpoint)
    origin = start.origin.model_copy(update={"pretrained_on": turns})
    return replace(start, origin=origin, weights=objective.encoder.state_dict())


def sessions_of(chats: list[Conversation], layout: Layout) -> list[list[Utterance]]:
    """Every turn once, in stretches that fit a window."""
    sessions = []
    for utterances in layout.tokenize(chats):
        while utterances:
            sessions.append(layout.newest_turns(utterances).utterances)
            del utterances[-len(sessions[-1]) :]
    return sessions


def corrupt(
    session: list[Utterance], other_query: Utterance, random: np.random.Generator
) -> tuple[list[Utterance], int]:
    """A session up to a late query, as it was or with its structure changed, and which of these.

    The query is not always the last, which is mostly a farewell and would give the answer away.
    """
    queries = [at for at, utterance in enumerate(session) if utterance.by_user]
    if len(queries) < 2:
        return session, NO_LABEL
    queries = queries[: random.integers(max(2, len(queries) // 2 + 1), len(queries) + 1)]
    original = session[: queries[-1] + 1]
    changed, structure = list(original), Structure(int(random.integers(len(Structure))))
    if structure == Structure.PERMUTATION:
        first, second = random.choice(queries, 2, replace=False)
        changed[first], changed[second] = changed[second], changed[first]
    elif structure == Structure.REPLACEMENT:
        changed[-1] = other_query
    return changed, Structure.ORIGIN if changed == original else structure


def mask_words(batch: Batch, layout: Layout, share: float, random: np.random.Generator) -> Batch:
    """As in BERT: of the chosen words, 80% are masked, 10% replaced and 10% left."""
    marks, tokens = layout.vocabulary, batch["tokens"]
    is_mark = np.isin(tokens, [marks.cls, marks.sep, marks.que, marks.ans])
    chosen = (random.random(tokens.shape) < share) & ~is_mark & (batch["utterances"] != PADDING)
    fate, others = random.random(tokens.shape), random.integers(marks.que, size=tokens.shape)
    shown = np.select([chosen & (fate < 0.8), chosen & (fate < 0.9)], [marks.mask, others], tokens)
    return batch | {"tokens": shown, "words": np.where(chosen, tokens, NO_LABEL)}


def _dataset(chats: list[Conversation], layout: Layout, settings: ModelSettings) -> Dataset:
    sessions = sessions_of(chats, layout)
    queries = [each for session in sessions for each in session if each.by_user]

    def batch(rows: NDArray[np.int64], random: np.random.Generator) -> Batch:
        windows, structures = [], []
        for row in rows:
            session, structure = sessions[row], NO_LABEL
            if settings.pretraining.structure_weight and queries:
                session, structure = corrupt(
                    session, queries[random.integers(len(queries))], random
                )
            windows.append(layout.newest_turns(session))
            structures.append(structure)
        masked = mask_words(layout.batch(windows), layout, settings.pretraining.mask_share, random)
        return masked | {"structures": np.array(structures)}

    lengths = np.array([len(Window(session, [])) for session in sessions])
    return Dataset(lengths, batch, sum(map(len, sessions)) / len(sessions))
