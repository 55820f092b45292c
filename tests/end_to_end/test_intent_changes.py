"""Nights on which intents are renamed, merged and retired."""

from contextlib import closing

import pandas as pd
import pytest

from askahead.database.connection import Database
from askahead.database.tables import requests
from askahead.demo.chats import day_of_chats
from askahead.registry.intent_changes import IntentRecord
from askahead.registry.promotion import rollback
from askahead.spec.intents import NO_CHANGES
from testkit.history import at
from testkit.intents import (
    CHAT_CHANGES,
    CHAT_INTENTS,
    GONE,
    MERGED,
    OLD,
    QUESTIONS,
    SHOP_CHANGES,
    say,
    trained_intents,
    write_answers,
)
from testkit.server import eventually, post
from testkit.shop import command, day
from testkit.traffic import FEEDBACK, SUGGEST, labelled

pytestmark = pytest.mark.slow


def assert_nothing_else_happened(night):
    assert (night.drifted, night.decision.repair_days, night.warning) == ([], [], None)
    assert night.labels.suspect == []
    assert not night.drift or not {each.value for each in night.drift.new_intents} & {"new", "cost"}
    assert not night.drift or night.drift.fading_intents == []


def test_the_chat_answers_as_before_through_a_rename_a_merge_and_a_rollback(live_bot, serve):
    client, old = serve(live_bot), live_bot.store.live().version  # it is never restarted
    write_answers(client, "price", "stock", "return_item", "warranty")

    def chat(version):
        eventually(lambda: say(client, "price")["version"] == version)
        replies = [say(client, topic) for topic in ("price", "stock", "return_item", "warranty")]
        assert "warranty" not in str(replies) or version == old
        return [(each["intent"], each["answer"]) for each in replies[:3]]

    answers = [answer for _, answer in chat(old)]
    for user, topic in enumerate([*QUESTIONS] * 4):  # enough for an old name to be an intent
        body = {"user_id": user, "turns": [{"text": QUESTIONS[topic]}]}
        labelled(client, "/v1/models/bot/interpret", topic, **body)
    date_the_log(live_bot, 7)
    night = live_bot.log_days([7]).configure(intents=CHAT_CHANGES).night(7)
    assert (night.outcome, night.decision.rule) == ("promoted", "intents_changed")
    assert "'price' is now 'cost'" in night.explanation
    assert "24 from the server's log" in night.steps[0].summary
    assert_nothing_else_happened(night)
    assert night.evaluation.metrics["live"]["accuracy"] > 0.9
    assert trained_intents(live_bot) == CHAT_INTENTS
    expected = [*zip(["cost", "stock", "undo_order"], answers, strict=True)]
    assert chat(night.live_version) == expected
    assert live_bot.log_days([8]).night(8).outcome == "skipped"
    rollback(live_bot.store, None)
    assert chat(old) == expected
    assert say(client, "warranty")["intent"] == "UNK"


def date_the_log(bot, number):
    """The chat dates a turn by the server's clock. This moves the labelled ones to a past day."""
    time = pd.Timestamp(at(day(number), 0), tz="UTC").value // 1_000
    with closing(Database(bot.task.spec.database)) as database, database.transaction() as db:
        db.execute(requests.update().where(requests.c.label.is_not(None)).values(time=time))


def test_suggestions_follow_with_no_new_rows_and_a_mistake_is_taken_back(live_shop, serve):
    client, before = serve(live_shop), trained_intents(live_shop)

    def suggested(version):
        eventually(lambda: post(client, SUGGEST)["version"] == version)
        return {each["intent"] for each in post(client, SUGGEST, top_k=100)["intents"]}

    for user, intent in enumerate([OLD, *MERGED, GONE] * 3):
        body = {"user_id": user, "past_intents": [OLD], "timestamp": at(day(6), 1)}
        reply = post(client, SUGGEST, **body)
        post(client, FEEDBACK, request_id=reply["request_id"], intent=intent, source="agent")
    old, everything = live_shop.store.live().version, suggested(live_shop.store.live().version)
    night = live_shop.configure(intents=SHOP_CHANGES).night(6)
    assert (night.outcome, night.decision.rule) == ("promoted", "intents_changed")
    assert_nothing_else_happened(night)
    meant = {"new", "merged"} | everything - {OLD, *MERGED, GONE}
    assert {"new", "merged"} <= trained_intents(live_shop) <= meant
    assert suggested(night.live_version) == meant

    # The export takes up the new names, on old days too. That is neither drift nor a correction.
    live_shop.log_days(range(8), edit=lambda rows: rows.replace({"intent": SHOP_CHANGES["rename"]}))
    assert_nothing_else_happened(night := live_shop.night(7))
    assert night.outcome == "skipped"

    live_shop.log_days(range(8))
    rollback(live_shop.store, None)
    assert suggested(old) >= meant
    assert not suggested(old) & {OLD, *MERGED, GONE}
    live_shop.configure(release={"approval": "manual"})
    assert_nothing_else_happened(night := live_shop.night(7))  # judged by the old version's records
    assert (
        night.evaluation.metrics["live"]["mrr@6"]
        > night.evaluation.metrics["candidate"]["mrr@6"] - 0.02
    )

    assert live_shop.configure(intents={}).night(7).outcome == "skipped"
    eventually(lambda: suggested(old) >= before and "merged" not in suggested(old))


def test_an_undated_list_follows_and_a_typo_is_pointed_out(bot):
    turns = pd.concat(day_of_chats(day(number), 70) for number in range(4)).dropna()
    examples = turns.loc[~turns["text"].str.contains(" one"), ["text", "intent"]].drop_duplicates()
    examples.to_csv(bot.folder / "turns" / "examples.csv", index=False)
    assert bot.night(0).outcome == "promoted"
    night = bot.configure(intents=CHAT_CHANGES | {"retire": ["warranty", "Stok"]}).night(1)
    assert (night.outcome, night.drifted, night.decision.new_rows) == ("promoted", [], 0)
    assert trained_intents(bot) == CHAT_INTENTS
    assert night.warning == (
        "`intents.retire` has 'Stok', which is neither a label nor an intent of the live model. "
        "The nearest is 'stock'."
    )
    # Once the file has the new names, the old ones match nothing, but are no typos.
    tidy = examples.replace({"intent": CHAT_CHANGES["rename"]}).query("intent != 'warranty'")
    tidy.to_csv(bot.folder / "turns" / "examples.csv", index=False)
    again = bot.night(2)
    assert (again.outcome, again.warning) == ("skipped", night.warning)

    bot.configure(intents={})
    assert command("rollback", bot.spec_path).exit_code == 0
    assert IntentRecord(bot.store).read().current == NO_CHANGES
