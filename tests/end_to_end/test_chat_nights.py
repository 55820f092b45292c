"""Nights of the interpret task, and what its live model answers."""

import numpy as np
import pandas as pd
import pytest

from askahead.api.prediction import evaluate
from askahead.demo.chats import USUAL_INTENTS, day_of_chats
from askahead.tasks.interpret.inference.interpreter import Interpreter
from askahead.tasks.interpret.inputs.conversations import Turn
from askahead.tasks.interpret.train import quantizing
from askahead.training.export import quantize
from testkit.published import publish
from testkit.shop import day

pytestmark = pytest.mark.slow

WITH_GIFT_WRAP = (*USUAL_INTENTS, "gift_wrap")


def chat(*turns):
    roles, texts = zip(*(turn.split(": ") for turn in turns), strict=True)
    return pd.DataFrame({"conversation_id": "c", "role": roles, "text": texts})


def findings(record):
    return {finding.name: finding for finding in record.drift.findings if finding.drifted}


def test_a_new_intent_is_flagged_and_learned_and_quiet_nights_are_skipped(live_bot):
    live_bot.log_days([7]).log_days([8, 9], WITH_GIFT_WRAP, chats=120)
    assert live_bot.night(7).decision.rule == "quiet"
    record = live_bot.night(8)
    assert record.outcome == "promoted"
    new = findings(record)["(new intents)"]
    assert new.new_values == ["gift_wrap"]
    assert any("wrap" in example.text for example in new.examples)
    assert {step.name: step.summary for step in record.steps}["pretrain"].startswith("reused")
    assert list(record.evaluation.metrics) == ["candidate", "live", "TF-IDF", "popularity"]
    assert (
        live_bot.predict(chat("user: can you gift wrap the red mug"))["intent_1"][0] == "gift_wrap"
    )
    assert live_bot.night(9).decision.rule == "quiet"


@pytest.mark.parametrize("with_logs", [False, True], ids=["alone", "beside unlabelled logs"])
def test_a_small_undated_table_is_retrained_when_it_gains_or_loses_an_intent(bot, with_logs):
    def save(intents):
        turns = day_of_chats(day(0), 300, WITH_GIFT_WRAP).drop_duplicates("text")
        alone = turns[turns["intent"].isin(intents) & ~turns["text"].str.contains(" one")]
        examples = alone.groupby("intent").head(22)[["text", "intent"]]
        examples.to_csv(bot.folder / "turns" / "examples.csv", index=False)

    def answer():
        return bot.predict(chat("user: can you gift wrap the red mug"))["intent_1"][0]

    if with_logs:
        bot.log_days([5, 6], chats=10, edit=lambda turns: turns.assign(intent=None))
    bot.configure(training={"epochs": 12}, gate={"margin": 0.2})
    save(USUAL_INTENTS)
    assert bot.night(5).outcome == "promoted"
    assert bot.night(6).decision.rule == "quiet"
    save(WITH_GIFT_WRAP)
    assert "(new intents)" in bot.night(5).drifted
    assert answer() == "gift_wrap"
    assert bot.night(5).decision.rule == "quiet"
    save(USUAL_INTENTS[1:])
    assert bot.night(5).decision.rule == "labels_corrected"
    assert answer() != "gift_wrap"


def rewritten(change, share=0.4):
    def edit(turns):
        chosen = (np.random.default_rng(0).random(len(turns)) < share) & (turns["role"] == "user")
        return turns.assign(text=turns["text"].mask(chosen, change(turns["text"])), intent=None)

    return edit


@pytest.mark.parametrize(
    ("edit", "view", "example"),
    [
        (rewritten(lambda text: text + " " + text + " " + text), "(length)", ""),
        (rewritten(lambda text: text.str.replace("the", "teh"), 1), "(unseen words)", "teh"),
        (rewritten(lambda text: "nice weather today"), "(UNK rate)", "weather"),
        (
            rewritten(lambda text: "is there a warranty on the red mug", 0.7),
            "(meaning)",
            "warranty",
        ),
    ],
)
def test_text_drifts_with_no_label_and_shows_examples(live_bot, edit, view, example):
    record = live_bot.log_days([7], chats=200, edit=edit).night(7)
    assert any(example in each.text for each in findings(record)[view].examples)
    assert record.decision.rule == "too_few_rows"


def test_a_single_row_with_an_unknown_label_is_no_drift(live_bot):
    def mistype(turns):
        turns.loc[turns["intent"].first_valid_index(), "intent"] = "prise"
        return turns

    assert live_bot.log_days([7], edit=mistype).night(7).drifted == []


def test_the_gate_stops_a_candidate_that_lost_unk_and_an_intent(live_bot):
    def spoil(artifacts):
        corpus = artifacts / "features" / "corpus.json"
        corpus.write_text(corpus.read_text().replace('"UNK"', '"price"').replace('"stock"', "null"))

    live = live_bot.store.live().version
    record = live_bot.log_days([7], chats=200).night(7, force=True, before={"pretrain": spoil})
    failed = [check.name for check in record.verdict.failures]
    assert (record.outcome, record.live_version) == ("rejected", live)
    assert "Not significantly worse in UNK recall on all rows" in failed
    assert "Not significantly worse in accuracy on intent stock" in failed
    assert "Not significantly worse in accuracy on intent warranty" not in failed


def test_the_same_words_mean_what_the_turns_before_them_say(live_bot):
    for question, answer, intent in [
        ("how much is the red lamp", "That one costs 29 euros.", "price"),
        ("is the red lamp in stock", "We have a few in the warehouse.", "stock"),
    ]:
        turns = chat(f"user: {question}", f"agent: {answer}", "user: and the blue one?")
        assert list(live_bot.predict(turns)["intent_1"]) == [intent, intent]


def test_predict_gives_each_users_turn_in_input_order_and_evaluate_agrees(live_bot):
    turns = day_of_chats(day(30), 40).sample(frac=1, random_state=0)
    found, asked = live_bot.predict(turns.drop(columns="intent")), turns[turns["role"] == "user"]
    for column in ("conversation_id", "turn"):
        assert list(found[column]) == list(asked[column])
    scores = found.filter(like="score_").to_numpy()
    assert (np.diff(scores) <= 0).all()
    assert (scores.sum(axis=1) <= 1.0001).all()
    turns.to_parquet(live_bot.folder / "labelled.parquet")
    metrics = evaluate(live_bot.task, str(live_bot.folder / "labelled.parquet")).metrics
    assert metrics["accuracy"] == (found["intent_1"] == asked["intent"].to_numpy()).mean() > 0.95


def test_the_shipped_model_gives_a_turn_the_same_answer_whatever_follows_it(live_bot):
    turns = day_of_chats(day(30), 130)[:500].assign(conversation_id="long", turn=range(500))
    whole, start = live_bot.predict(turns), live_bot.predict(turns[:137])
    pd.testing.assert_frame_equal(whole[: len(start)], start, atol=1e-5)
    assert (whole["intent_1"] == turns["intent"].dropna().to_numpy()).mean() > 0.8


def test_turns_that_say_nothing_get_unk(live_bot):
    nothing = ["", "😀", "👍👍", "asdkjh qwlekj zxmnb", "sdfsdfsdf", "?!#%", "x" * 10_000]
    assert list(live_bot.predict(pd.DataFrame({"text": nothing}))["intent_1"]) == ["UNK"] * 7
    after = chat("user: cancel my lamp", "agent: I have cancelled it.", "user: qwpoei rutyal")
    assert list(live_bot.predict(after)["intent_1"]) == ["cancel_order", "UNK"]


def test_odd_conversations_get_their_answers(live_bot):
    turns = chat(
        "agent: Welcome! How can I help?",
        "user: where is my blue scarf",
        "user: is there a warranty on the red watch",
        "agent: It is covered for two years.",
        "user: " + "i want to return the blue jacket, " * 300,
    )
    assert list(live_bot.predict(turns)["intent_1"]) == ["order_status", "warranty", "return_item"]


@pytest.mark.parametrize(
    "model",
    [
        {"encoder": "bert", "learning_rate": 0.003},
        {"encoder": "mpnet", "learning_rate": 0.003, "int8": True},
        {
            "preset": "paper",
            "size": {"embedding_size": 16, "hidden_size": 24, "heads": 3, "layers": 1},
            "pretraining": {"epochs": 1},
            "learning_rate": 0.003,
        },
    ],
    ids=["from a folder", "MPNet in int8", "paper"],
)
def test_other_models_ship_from_logs_with_odd_rows(bot, model):
    def add_odd_rows(turns):
        odd = {"text": ["", "😀", "word " * 2_000, "speak to a human"], "conversation_id": None}
        last = turns[-1:].iloc[[0] * 4].assign(**odd, role="user", intent=[*["price"] * 3, "human"])
        return pd.concat([turns, last])

    for kind in ("bert", "mpnet"):
        publish(bot.folder / kind, kind)
    bot.configure(model=model, training={"epochs": 4}, gate={"slices": ["role"]})
    assert bot.log_days([0], chats=200, edit=add_odd_rows).night(0).outcome == "promoted"
    assert "human" in bot.predict(chat("user: hi"), top_k=99).to_numpy()


@pytest.mark.parametrize("spoilt", [False, True])
def test_a_bundle_is_quantized_only_if_its_answers_stay(live_bot, monkeypatch, spoilt):
    def scrambled(bundle):
        quantize(bundle)
        vocabulary = bundle / "tokenizer.json"
        vocabulary.write_text(
            vocabulary.read_text().replace('"lowercase":true', '"lowercase":false')
        )

    if spoilt:
        monkeypatch.setattr(quantizing, "quantize", scrambled)
    dev = [[Turn(text)] for text in ("WHERE IS MY RED LAMP", "CANCEL MY BLUE MUG")]
    with live_bot.store.bundle(live_bot.store.live().version) as bundle:
        quantizing.to_int8_if_harmless(bundle, dev)
        in_integers = b"MatMulInteger" in (bundle / "model.onnx").read_bytes()
        assert in_integers == Interpreter(bundle).info.int8 == (not spoilt)
