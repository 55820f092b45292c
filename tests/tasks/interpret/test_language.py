"""The choice between the English and the multilingual encoder."""

import pytest

from askahead.tasks.interpret.inputs.conversations import Corpus, Turn
from askahead.tasks.interpret.train import encoder_cache
from askahead.tasks.interpret.train.language import (
    ENGLISH_ENCODER,
    MULTILINGUAL_ENCODER,
    encoder_for,
    foreign_share,
)
from testkit.published import publish

ENGLISH, GERMAN = "where is my order please", "wo bleibt meine bestellung"


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["where is my order", "hi", "ok", "i want to return this jacket", "thx"], ENGLISH_ENCODER),
        (["WHERE IS MY ORDER", "12345", "👍", "can I pay with my card"], ENGLISH_ENCODER),
        (["我的订单在哪里", "运费是多少", "好"], MULTILINGUAL_ENCODER),
        (["donde esta mi pedido", "quiero devolver la chaqueta", "hola"], MULTILINGUAL_ENCODER),
        (["where is my order please"] * 3 + ["wo bleibt meine bestellung"], MULTILINGUAL_ENCODER),
        (["could you please tell me where my order is"] * 3 + ["运费是多少"], MULTILINGUAL_ENCODER),
    ],
)
def test_the_encoder_goes_by_the_language(texts, expected):
    assert encoder_for(texts * 20) == expected


def test_slang_and_names_are_not_foreign():
    short = ["yup thanks", "okey dokey", "nah", "bye now", "ta ta", "cya", "hiya", "Maria Example"]
    assert foreign_share([*short, *[ENGLISH] * 20, "👍️", "42"]) == 0


@pytest.mark.parametrize(
    "texts",
    [
        ["hola", "gracias", "mi pedido", "quiero devolver", "precio", "muchas gracias", "ayuda"],
        ["好", "是", "不"],
        ["да", "нет", "ok"],
        ["हाँ", "नहीं"],
    ],
)
def test_short_turns_in_another_language_are(texts):
    assert encoder_for(texts, ENGLISH_ENCODER) == MULTILINGUAL_ENCODER


@pytest.mark.parametrize("live", [ENGLISH_ENCODER, MULTILINGUAL_ENCODER])
def test_only_clear_evidence_changes_the_live_models_encoder(live):
    chosen = [encoder_for([GERMAN] * n + [ENGLISH] * (100 - n), live) for n in (1, 4, 6, 12)]
    assert chosen == [ENGLISH_ENCODER, live, live, MULTILINGUAL_ENCODER]


def test_the_pretrain_step_reads_the_live_models_encoder(live_bot, tmp_path, monkeypatch):
    publish(tmp_path / "bert")
    asked = []

    def choose(texts, live):
        asked.append(live)
        return str(tmp_path / "bert")

    monkeypatch.setattr(encoder_cache, "encoder_for", choose)
    Corpus(train=[[Turn(ENGLISH)]], dev=[]).save(tmp_path / "corpus.json")
    recipe = live_bot.configure(model={}).task.recipe
    recipe.pretrain(tmp_path, live_bot.store.storage, tmp_path, lambda done, total: None)
    assert asked == ["scratch"]
