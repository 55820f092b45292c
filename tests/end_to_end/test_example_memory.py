"""Nights of a small bot whose model answers from its examples, and has no UNK label."""

import datetime as dt
import shutil

import numpy as np
import pandas as pd
import pytest

import askahead
from askahead.api.prediction import evaluate
from askahead.demo.chats import day_of_chats
from askahead.registry.memories import Memories
from askahead.tasks.interpret.inference.examples import MADE_UP, Examples
from askahead.tasks.interpret.inference.network import Network
from testkit.chat_bot import ChatBot
from testkit.shop import command, day
from testkit.traffic import INTERPRET, labelled

pytestmark = pytest.mark.slow

TURNS = day_of_chats(day(0), 400).drop_duplicates("text").dropna()
KNOWN = TURNS[(TURNS["intent"] != "UNK") & ~TURNS["text"].str.contains(" one")]
LIST = KNOWN.groupby("intent").head(30)[["text", "intent"]]
ODD = "when will the shop cancel the expensive warranty"


def save(bot, examples):
    examples.to_csv(bot.folder / "turns" / "examples.csv", index=False)
    return bot


def plus(intent, text=ODD):
    return pd.concat([LIST, pd.DataFrame({"text": [text], "intent": [intent]})])


def answers(bot, *texts):
    return list(bot.predict(pd.DataFrame({"text": texts}))["intent_1"])


def served(client, text):
    return client.post("/v1/models/bot/interpret", json={"turns": [{"text": text}]}).json()


def remembered(bot):
    memories = Memories(bot.store)
    with memories.folder(memories.current()) as folder:
        examples = [Examples.load(path) for path in folder.iterdir()]
    return [int((each.keys != MADE_UP).sum()) for each in examples]


@pytest.fixture(scope="module")
def _first_night(tmp_path_factory):
    bot = save(ChatBot(tmp_path_factory.mktemp("listed")), LIST)
    assert bot.configure(training={"epochs": 12}).night(0).outcome == "promoted"
    return bot


@pytest.fixture
def listed(_first_night, tmp_path):
    return ChatBot(shutil.copytree(_first_night.folder, tmp_path / "listed"))


def test_every_example_counts_once_the_gate_is_passed(listed):
    assert remembered(listed) == [len(LIST)]
    assert answers(listed, *LIST["text"]) == list(LIST["intent"])


@pytest.mark.parametrize("intent", ["stock", "opening_hours", "UNK"])
def test_an_example_counts_from_the_next_night_with_no_retrain_until_it_is_deleted(
    listed, serve, intent, monkeypatch
):
    embedded, embed = [], Network.embed
    monkeypatch.setattr(Network, "embed", lambda s, c, t: embedded.extend(t) or embed(s, c, t))
    text = LIST["text"].iloc[0] + " or the kettle" if intent == "UNK" else ODD
    before = answers(listed, text)
    record = save(listed, plus(intent, text)).night(1)
    assert (record.outcome, len(embedded)) == ("skipped", 1)
    reply = served(serve(listed), text)
    assert answers(listed, text) == [reply["intent"]] == [intent] != before
    assert (reply["memory"], reply["path"][-1]) == (record.memory, intent)
    assert save(listed, LIST).night(2).outcome == "skipped"
    assert answers(listed, text) == before


def test_a_list_that_was_sorted_by_one_column_reaches_no_user(listed):
    memory = Memories(listed.store).current().name
    record = save(listed, LIST.assign(text=sorted(LIST["text"]))).night(1)
    assert (record.outcome, record.memory) == ("rejected", memory)
    assert "each label is still beside its text" in record.warning
    assert answers(listed, *LIST["text"]) == list(LIST["intent"])


def test_a_model_that_refuses_replaces_one_that_never_does_and_the_reverse(listed):
    keys = {"preset": "tiny", "pretraining": {"epochs": 1}}
    unlike = ["who won the match", "sorry hello please", "red green black", "asdkjh", ""]
    assert answers(listed, *unlike) == ["UNK"] * 5
    assert listed.configure(model=keys | {"unk_share": 0}).night(1).outcome == "promoted"
    assert "UNK" not in answers(listed, *unlike)
    record = listed.configure(model=keys | {"unk_share": 0.9}).night(2)
    scores = record.evaluation.metrics
    assert scores["candidate"]["accuracy"] < scores["live"]["accuracy"] - 0.02
    assert record.outcome == "promoted"


def test_the_gate_hides_the_holdout_from_the_live_models_memory(listed):
    wrong = LIST["text"].map(len) % 5 == 0
    noisy = LIST.assign(intent=LIST["intent"].mask(wrong, np.roll(LIST["intent"], 7)))
    shutil.rmtree(listed.folder / "store")
    first = save(listed, noisy).night(0).evaluation.metrics["candidate"]
    again = listed.night(1, force=True).evaluation.metrics["live"]
    assert again["best_intent_accuracy"] == first["best_intent_accuracy"] < 0.95


def test_a_version_that_waits_has_its_memory_when_it_is_promoted(listed):
    listed.configure(release={"approval": "manual"})
    version = listed.night(1, force=True).candidate_version
    assert save(listed, plus("stock")).night(2).outcome == "skipped"
    assert command("promote", listed.spec_path, version).exit_code == 0
    assert answers(listed, ODD) == ["stock"]


def test_a_version_that_nobody_promotes_does_not_hold_back_the_live_ones_memory(listed):
    first, second, third = LIST["intent"].value_counts().index[:3]
    merged = LIST.replace({"intent": {second: first, third: first}})
    listed.configure(release={"approval": "manual"})
    assert save(listed, merged).night(1).verdict.passed
    assert save(listed, plus("stock")).night(2).warning is None
    assert answers(listed, ODD) == ["stock"]


def test_an_example_that_the_encoder_cannot_read_still_gets_its_intent(listed):
    assert save(listed, plus("stock", "👍")).night(1).outcome == "skipped"
    assert answers(listed, "👍", "👎") == ["stock", "UNK"]


def log(bot, **columns):
    row = {"text": [ODD], "intent": "stock", "timestamp": f"{day(1)}T10:00:00Z"} | columns
    pd.DataFrame(row).to_csv(bot.folder / "turns" / "log.csv", index=False)
    assert bot.night(1).outcome == "skipped"
    return str(bot.folder / "turns" / "log.csv")


def test_a_dated_turn_is_never_scored_with_its_own_label(listed):
    assert evaluate(listed.task, log(listed)).metrics["accuracy"] == 0
    next_day = pd.DataFrame({"text": [ODD], "timestamp": f"{day(2)}T10:00:00Z"})
    assert list(listed.predict(next_day)["intent_1"]) == ["stock"]


@pytest.mark.parametrize(("source", "own_labels"), [("click", "impartial"), (None, "clicks")])
def test_one_users_click_changes_nobodys_answer(listed, source, own_labels):
    log(listed.configure(gate={"own_labels": own_labels}), label_source=source)
    assert answers(listed, ODD) != ["stock"]


@pytest.mark.parametrize("is_readable", [True, False])
def test_a_forgotten_users_example_leaves_the_memory(listed, is_readable):
    log(listed, user_id="ann")
    assert answers(listed, ODD) == ["stock"]
    if not is_readable:
        (listed.folder / "turns" / "examples.csv").unlink()
    assert command("forget", listed.spec_path, "--user", "ann").exit_code == 0
    assert remembered(listed) == [len(LIST)]
    assert answers(listed, ODD) != ["stock"]


def test_a_merge_is_no_contradiction_of_the_version_from_before_it(listed):
    merged = {"price": "stock", "warranty": "stock"}
    record = listed.configure(intents={"rename": merged}, release={"approval": "manual"}).night(1)
    assert (record.outcome, record.warning) == ("pending", None)
    assert answers(listed, *LIST["text"]) == list(LIST["intent"].replace(merged))


def test_a_model_of_a_list_answers_alike_whatever_was_said_before(listed):
    said = ["cancel my red lamp", "I have cancelled it.", ODD]
    chat = pd.DataFrame({"conversation_id": "c", "role": ["user", "agent", "user"], "text": said})
    alone = listed.predict(pd.DataFrame({"text": [ODD]}))["score_1"][0]
    assert listed.predict(chat)["score_1"][1] == pytest.approx(alone, abs=1e-5)

    chat = chat.assign(text=[*said[:2], "yes"], intent=[None, None, "stock"])
    before = answers(listed, "yes")
    chat.to_csv(listed.folder / "turns" / "chat.csv", index=False)
    assert listed.night(1).outcome == "skipped"
    assert answers(listed, "yes") == before != ["stock"]
    assert listed.configure(gate={"margin": 0.2}).night(2, force=True).outcome == "promoted"
    assert listed.predict(chat)["intent_1"][1] == answers(listed, "yes")[0] != "stock"


def test_labels_that_all_changed_their_names_wait_for_approval(listed):
    listed.configure(release={"approval": "manual"})
    record = save(listed, LIST.assign(intent=LIST["intent"].str.upper())).night(1)
    assert "The memory was not refreshed" in record.warning
    assert answers(listed, *LIST["text"]) == list(LIST["intent"])


def pin(bot, *cases):
    pd.DataFrame(cases, columns=["text", "intent"]).to_csv(
        bot.folder / "turns/pins.csv", index=False
    )
    return bot.configure(gate={"must_pass": "turns/pins.csv"})


def test_an_example_that_breaks_a_pinned_case_is_held_back_even_from_forget(listed):
    (usual,), memory = answers(listed, ODD), Memories(listed.store).current().name
    pin(listed, (ODD, usual), ("asdkjh", "UNK"))
    record = save(listed, plus("stock").assign(user_id=range(len(LIST) + 1))).night(1)
    assert (record.outcome, record.memory) == ("skipped", memory)
    assert f"Row 1 of pins.csv must get '{usual}', but gets 'stock'." in record.warning
    assert command("forget", listed.spec_path, "--user", 3).exit_code == 0
    assert answers(listed, ODD) == [usual]


def test_a_candidate_is_held_to_the_cases_with_the_memory_that_it_will_be_served_with(listed):
    """The encoder cannot read this example, so only the memory can get it right."""
    record = pin(save(listed, plus("stock", "👍")), ("👍", "stock")).night(1, force=True)
    assert (record.outcome, record.verdict.pinned.failures) == ("promoted", [])
    assert answers(listed, "👍") == ["stock"]


def test_a_trial_is_served_with_the_memory_that_it_was_judged_with(listed):
    trial = pin(save(listed, plus("stock", "👍")), ("👍", "stock")).trial(1)
    assert trial.verdict.passed
    assert command("promote", listed.spec_path, trial.candidate_version).stderr == ""
    assert answers(listed, "👍") == ["stock"]


def test_a_version_that_is_not_serving_is_scored_with_the_same_examples(listed, serve):
    assert listed.night(1, force=True).outcome == "promoted"
    assert save(listed, plus("opening_hours")).night(2).outcome == "skipped"
    project, (old, new) = askahead.load(listed.spec_path), listed.store.pointer().lineage
    rows = plus("opening_hours")[-1:]
    assert list(project.model(old).predict(rows)["intent_1"]) == ["opening_hours"]
    found = project.compare(old, new, rows)
    assert (found.agreement, found.trained_on) == (1, {old: 1, new: 1})

    earlier = [{"text": "is the lamp in stock"}, {"role": "agent", "text": "Yes."}]
    labelled(serve(listed), INTERPRET, "gift_wrap", turns=[*earlier, {"text": "wrap it up, okay"}])
    assert listed.configure(gate={"min_rows": 9_999}).night((dt.date.today() - day(0)).days).memory
    found = project.compare(old, new)
    assert (found.rows, found.labelled_rows, found.differences[0].a) == (1, 1, 0)
    assert found.differences[0].b == 0
