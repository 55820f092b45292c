"""The vectors that a bundle gives to texts."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from askahead.data.intent_tree import IntentTree
from askahead.tasks.interpret.inference.meaning import Meaning
from askahead.tasks.interpret.inputs.conversations import Corpus, Turn
from askahead.tasks.interpret.model.published import load_encoder
from askahead.tasks.interpret.spec import InterpretTraining, ModelSettings
from askahead.tasks.interpret.train.train import train
from testkit.published import VOCABULARY, publish

TEXTS = ["where is my order", "cancel it", "", "where is my order", "i want a refund for the lamp"]


@pytest.fixture(scope="module", params=["bert", "albert"])
def fine_tuned(request, tmp_path_factory):
    """A published encoder, and the bundle of a model that has moved far from it."""
    source, bundle = tmp_path_factory.mktemp("encoder"), tmp_path_factory.mktemp("bundle")
    theirs = publish(source, request.param)
    chats = [[Turn("where is my order", intent="track")], [Turn("cancel it", intent="cancel")]]
    train(
        Corpus(train=chats * 20, dev=chats),
        load_encoder(str(source)),
        IntentTree(intents=["cancel", "track"], levels=[[0, 0], [0, 1]]),
        ModelSettings(learning_rate=0.05, int8=False),
        InterpretTraining(device="cpu", epochs=2),
        lambda done, total: None,
    ).export(bundle)
    return theirs, Meaning(bundle)


@torch.no_grad()
def test_the_vectors_are_those_of_the_encoder_as_it_was_published(fine_tuned):
    theirs, meaning = fine_tuned
    tokens = ([[VOCABULARY.cls, *ids, VOCABULARY.sep]] for ids in VOCABULARY.encode(TEXTS))
    means = torch.cat([theirs(torch.tensor(each)).last_hidden_state.mean(1) for each in tokens])
    assert meaning.is_semantic
    np.testing.assert_allclose(meaning.vectors(TEXTS), F.normalize(means), atol=0.03)


def test_no_text_and_a_very_long_one_can_be_read(fine_tuned):
    _, meaning = fine_tuned
    assert meaning.vectors([]).shape == (0, 24)
    assert np.linalg.norm(meaning.vectors(["a " * 50_000])) == pytest.approx(1)


def test_a_bundle_without_the_encoder_compares_spelling(tmp_path):
    meaning = Meaning(tmp_path)
    texts = ["Refund my lamp!", "refunds for lamps", "track the parcel", "退货运费", "退货运费多少"]
    vectors = meaning.vectors([*texts, "", "?"])
    similarity = vectors @ vectors.T
    assert not meaning.is_semantic
    np.testing.assert_allclose(similarity.diagonal(), 1, atol=1e-6)
    assert min(similarity[0, 1], similarity[3, 4]) > 0.3 > abs(similarity[0, 2:]).max()
