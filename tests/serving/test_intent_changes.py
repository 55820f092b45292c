"""A version that was trained before its intents were renamed or retired, in the server."""

from contextlib import closing

import pytest
from playwright.sync_api import expect

from askahead.api.prediction import evaluate, predict
from askahead.database.connection import Database
from askahead.database.log import Log
from askahead.registry.canary import measure
from askahead.registry.intent_changes import IntentRecord
from askahead.registry.promotion import start_canary
from askahead.spec.intents import IntentChanges
from testkit.history import at, looked_up, remember
from testkit.intents import (
    CHAT_CHANGES,
    CHAT_INTENTS,
    GONE,
    MERGED,
    OLD,
    SHOP_CHANGES,
    say,
    write_answers,
)
from testkit.server import add_version, eventually, post
from testkit.shop import day
from testkit.traffic import FEEDBACK, INTERPRET, SUGGEST, labelled

NOON = at(day(7), 12)


def scores(client, **body):
    reply = post(client, SUGGEST, timestamp=NOON, top_k=100, features={"tier": "plus"}, **body)
    return {each["intent"]: each["score"] for each in reply["intents"]}


def test_a_rename_changes_no_score_whichever_name_the_past_and_the_memory_have(live_shop, serve):
    rows, user = str(live_shop.log(6)), live_shop.rows(6).query("intent == @OLD")["user_id"].iloc[0]
    first, metrics = serve(live_shop), evaluate(live_shop.task, rows).metrics
    before = [scores(first, past_intents=[OLD, OLD]), scores(first, user_id=user)]
    sent, stored = ({"new" if k == OLD else k: v for k, v in each.items()} for each in before)
    client = serve(live_shop.configure(intents={"rename": {OLD: "new"}}))
    for _ in range(2):
        assert scores(client, past_intents=[OLD, "new"]) == pytest.approx(sent, abs=1e-5)
        assert scores(client, user_id=user) == pytest.approx(stored, abs=1e-5)
        remember(live_shop, 6, client)
    assert evaluate(live_shop.task, rows).metrics == pytest.approx(metrics, abs=1e-3)


def test_a_merge_and_a_retirement_hold_at_once_and_need_no_new_memory(live_shop, serve):
    client = serve(live_shop.configure(intents=SHOP_CHANGES))
    before = scores(client, past_intents=[*MERGED, GONE])
    assert not before.keys() & {OLD, *MERGED, GONE}
    assert sum(before.values()) == pytest.approx(1)
    assert before["merged"] > scores(client, past_intents=[])["merged"]
    drivers = post(client, SUGGEST, explain=True, top_k=100, features={"tier": "plus"})["drivers"]
    assert drivers.keys() == before.keys()
    remember(live_shop, 6, client)
    assert scores(client, past_intents=[*MERGED, GONE]) == pytest.approx(before, abs=0.02)
    predicted = predict(live_shop.task, str(live_shop.log(6)), 100).to_pylist()[0]
    assert {v for k, v in predicted.items() if k.startswith("intent_")} <= before.keys()


def test_feedback_under_an_old_name_is_a_click_a_past_and_a_right_answer(
    live_shop, serve, database
):
    live_shop.configure(intents=SHOP_CHANGES, serving={"database": database})
    start_canary(live_shop.store, add_version(live_shop, "twin"), 0.5, None)
    client, spec = serve(live_shop), live_shop.task.spec
    IntentRecord(live_shop.store).apply(spec.intents)
    body = {"user_id": "u", "past_intents": ["merged"] * 5, "top_k": 1}
    reply = post(client, SUGGEST, timestamp=at(day(7), 9), **body)
    post(client, FEEDBACK, request_id=reply["request_id"], intent=MERGED[1])
    labelled(client, SUGGEST, GONE, timestamp=at(day(7), 10), **body)
    assert looked_up(live_shop, client, user_id="u", timestamp=NOON)[1] == ["merged"]
    with closing(Database(database)) as opened:
        pointer = live_shop.store.pointer()
        found = measure(Log(opened, "shop"), live_shop.store, pointer, pointer.canary).metrics
    rates = [found[name].live or found[name].candidate for name in ("click_through", "accuracy")]
    assert rates == [pytest.approx(1 / 3), 1]


def test_a_server_follows_whichever_of_its_spec_and_the_store_is_newer(live_bot, serve):
    def intent(client):
        return say(client, "price")["intent"]

    def apply(**rename):
        IntentRecord(live_bot.store).apply(IntentChanges(rename=rename))

    early = serve(live_bot)
    apply(price="cost")
    eventually(lambda: intent(early) == "cost")
    assert intent(serve(live_bot)) == "cost"  # started with a stale spec
    ahead = serve(live_bot.configure(intents={"rename": {"price": "fee"}}))
    assert (intent(ahead), intent(early)) == ("fee", "cost")
    apply()
    eventually(lambda: intent(ahead) == intent(early) == "price")


@pytest.mark.parametrize("memory_has_new_names", [False, True])
def test_an_old_version_answers_under_the_new_names_from_the_old_answers(
    live_bot, serve, memory_has_new_names
):
    client = serve(live_bot.configure(intents=CHAT_CHANGES))
    if memory_has_new_names:
        remember(live_bot, 6, client)
    assert sorted(client.get("/v1/overview").json()["intents"]) == sorted(CHAT_INTENTS)
    write_answers(client, "price", "return_item", "cancel_order", "warranty")
    said = [say(client, topic) for topic in ("price", "cancel_order", "return_item", "warranty")]
    assert [(each["intent"], each["answer"]) for each in said] == [
        ("cost", "On price."),
        ("undo_order", "On cancel_order."),  # which the spec lists first
        ("undo_order", "On cancel_order."),
        ("UNK", None),
    ]
    assert said[-1]["suggestions"] == []
    reply = post(client, INTERPRET, turns=[{"text": "cancel my red lamp"}], top_k=100)
    assert reply["intent"] == reply["path"][-1] == "undo_order"
    assert not any(old in str(reply) for old in ("price", "cancel_", "return_item", "warranty"))
    assert client.get("/v1/shops/a/unanswered").json() == []
    write_answers(client, "undo_order")
    assert say(client, "return_item")["answer"] == "On undo_order."
    assert len(client.get("/v1/shops/a/answers").json()) == 5


def test_answers_are_found_after_a_rename_has_left_the_spec(live_bot, serve):
    client, record = serve(live_bot), IntentRecord(live_bot.store)
    write_answers(client, "cost", "stock")
    record.apply(IntentChanges(rename={"price": "cost", "order_status": "stock"}))
    eventually(lambda: say(client, "price")["intent"] == "cost")
    record.apply(IntentChanges())
    eventually(lambda: say(client, "price")["intent"] == "price")
    assert say(client, "price")["answer"] == "On cost."
    assert say(client, "order_status")["answer"] is None  # the merge was a mistake


def test_the_staff_page_says_what_became_of_each_answer(live_bot, serve, page):
    client = serve(live_bot.configure(intents=CHAT_CHANGES))
    write_answers(client, "cancel_order", "return_item", "stock", "typo", "warranty")
    page.goto(str(client.base_url.join("/staff")))
    page.get_by_label("Shop").fill("a")
    page.get_by_role("button", name="Open").click()
    expect(page.locator("#answers .rows .note")).to_have_text(
        [
            "This is now the answer to undo_order.",
            "Not used: the intent is now undo_order, which has another answer.",
            "The bot knows no such intent.",
            "Not used: the bot no longer answers this intent.",
        ]
    )
