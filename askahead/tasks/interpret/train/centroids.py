"""Computes each intent's mean vector under the encoder, before fine-tuning."""

import random
from collections import defaultdict

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from askahead.tasks.interpret.inputs.conversations import Conversation, Corpus, labelled_excerpts
from askahead.tasks.interpret.inputs.sequences import Layout
from askahead.tasks.interpret.model.encoder import SamEncoder
from askahead.tasks.interpret.model.pretrained import Pretrained
from askahead.tasks.interpret.model.sam_bert import Pooling
from askahead.tasks.interpret.spec import ModelSettings

_TURNS_PER_INTENT = 24
_CONTEXT_TURNS = 1


@torch.no_grad()
def intent_centroids(
    conversations: list[Conversation],
    intents: list[str],
    layout: Layout,
    encoder: SamEncoder,
    pooling: Pooling,
) -> Tensor:
    """The mean vector of a sample of each intent's turns. Zero for an intent that has none."""
    by_intent = defaultdict(list)
    for excerpt in labelled_excerpts(conversations, _CONTEXT_TURNS):
        by_intent[excerpt[-1].intent].append(excerpt)
    rng = random.Random(0)
    samples = [
        rng.sample(by_intent[intent], min(_TURNS_PER_INTENT, len(by_intent[intent])))
        for intent in intents
    ]
    sizes = torch.tensor(list(map(len, samples)))
    labels = torch.arange(len(intents)).repeat_interleave(sizes)
    excerpts = layout.tokenize([excerpt for sample in samples for excerpt in sample])
    windows = list(map(layout.newest_turns, excerpts))
    sums = torch.zeros(len(intents), pooling.size)
    encoder.eval()
    for rows, batch in layout.batches(windows):
        *inputs, spans = map(torch.from_numpy, batch.values())
        sums.index_add_(0, labels[rows], pooling(encoder(*inputs), spans))
    return sums / sizes.clamp(min=1)[:, None]


def centroids_for_tree(
    corpus: Corpus, start: Pretrained, settings: ModelSettings
) -> tuple[list[str], NDArray[np.float32]]:
    """The intents and their mean-centred centroids. UNK is left out, as it is not in the tree."""
    intents, encoder = corpus.intents[:-1], start.encoder(settings)
    mean = Pooling(encoder.shape.hidden_size, ["mean"])
    centroids = intent_centroids(corpus.train, intents, start.layout(settings), encoder, mean)
    return intents, (centroids - centroids.mean(0)).numpy()
