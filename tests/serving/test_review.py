"""The review page, and the routes behind it."""

from functools import partial

import pytest
import sqlalchemy as sa
from playwright.sync_api import expect

from askahead.common.timeutil import now
from askahead.database.keys import Keys
from askahead.serving.review.routes import router
from testkit.browsing import MARKUP
from testkit.review import at_desk, item, open_review, press, review_of
from testkit.searching import logged
from testkit.server import post
from testkit.traffic import CHAT, FEEDBACK, INTERPRET, labelled


def test_a_shops_key_sees_none_of_it(live_bot, serve):
    client, (queue, _) = serve(live_bot), review_of(live_bot.task.spec.database)
    shops, operators = (
        {"Authorization": f"Bearer {Keys(queue.database).add(s)}"} for s in ("a", None)
    )
    for route in router.routes:
        call = partial(client.request, *route.methods, route.path.format(model="bot"), json={})
        assert (call().status_code, call(headers=shops).status_code) == (401, 403), route.path
    assert at_desk(client, "next", headers=operators).json()["turns"] == []


def test_new_turns_come_without_a_night(live_bot, serve, database, monkeypatch):
    monkeypatch.setattr("askahead.serving.review.top_up._RANDOM_SHARE", 0)
    client = serve(live_bot.configure(serving={"database": database}))
    say = partial(post, client, CHAT, shop_id="a", conversation_id="1", user_id="zoe")
    post(
        client, FEEDBACK, request_id=say(text="is the mug in stock")["request_id"], satisfied=False
    )
    queue, _ = review_of(database)
    queue.replace([], now())
    late = say(text="where is my lamp, mail me at a@example.com")
    post(client, FEEDBACK, request_id=late["request_id"], satisfied=False)
    say(text="cancel my lamp")
    labelled(client, INTERPRET, "coupon", turns=[{"text": "how much is the red lamp"}])
    for text in ("stock price return cancel 1", "Stock, price, return, cancel 22"):
        post(client, INTERPRET, turns=[{"text": text}])
    say(text="stock cancel price return", trial=True)
    assert all(0 < score <= 1 for score in logged(database, "score"))
    with queue.database.transaction() as connection:  # the last three were doubtful
        connection.execute(sa.text("UPDATE requests SET score = 1.05 - number / 10.0"))

    sheets = [at_desk(client, "next", tab=str(tab)).json() for tab in range(6)]
    turns = {t["text"]: t | sheet for sheet in sheets for t in sheet["turns"]}
    unhappy, waiting = (
        turns["where is my lamp, mail me at [email]"],
        turns["how much is the red lamp"],
    )
    assert (unhappy["reason"], unhappy["context"]) == ("unhappy", [["user", "is the mug in stock"]])
    assert queue.find([unhappy["turn_id"]]).popitem()[1].turn.speaker == ("a", "zoe", "1")
    assert [(c["intent"], c["is_new"]) for c in waiting["choices"][:2]] == [
        ("coupon", True),
        ("price", False),
    ]
    (doubtful,) = (turn for text, turn in turns.items() if "price" in text)
    assert (doubtful["reason"], doubtful["copies"]) == ("doubtful", 1)
    assert "is the mug in stock" not in turns


def test_a_random_share_keeps_its_copies(live_bot, serve, monkeypatch):
    monkeypatch.setattr("askahead.serving.review.top_up._RANDOM_SHARE", 0.5)
    client = serve(live_bot)
    for _ in range(8):
        post(client, INTERPRET, turns=[{"text": "how much is the red lamp"}])
    assert at_desk(client, "next").json()["waiting"] == 4
    assert review_of(live_bot.task.spec.database)[0].waiting() == {"random": 4}


def test_neither_skipped_turns_nor_an_odd_one_hold_the_queue_up(live_bot, serve, monkeypatch):
    monkeypatch.setattr("askahead.serving.review.top_up._MOST_WAITING", 1)
    client, (queue, _) = serve(live_bot), review_of(live_bot.task.spec.database)
    queue.replace([item("a NUL \0 from a file", -1)], 0)
    for text in ("one", "two"):
        labelled(client, INTERPRET, "coupon", turns=[{"text": text}])
    seen = []
    while turns := at_desk(client, "next").json()["turns"]:
        seen.append(turns[0]["text"])
        at_desk(client, "skip", turn_id=turns[0]["turn_id"])
    assert sorted(seen) == ["a NUL \0 from a file", "one", "two"]


def test_a_name_that_is_nearly_an_intents_is_refused(live_bot, serve):
    label = partial(at_desk, serve(live_bot), "label", text="hello", is_new=True)
    assert label(action="1", intent=" gift  wrap ").json() == "gift wrap"
    for name, message in [
        ("Order status", "'order_status' exists"),
        ("Gift-Wrap", "'gift wrap' exists"),
        ("unk", "'UNK' exists"),
        ("(handover)", "reserved"),
        ("a@example.com", "private"),
    ]:
        assert message in label(action="2", intent=name).json()["error"]
    assert "no intent" in label(action="2", intent="prize", is_new=False).json()["error"]
    assert label(action="2", intent="price", text="", turn_ids=["gone"]).status_code == 409


def test_the_page_and_the_fixes_follow_renamed_and_retired_intents(live_bot, serve):
    queue, labels = review_of(live_bot.task.spec.database)
    queue.replace([item("cheap?", 0, "suspect", label="price")], now())
    labels.add("1", [(item("one"), "price"), (item("two"), "warranty")], "ann")
    client = serve(live_bot.configure(intents={"rename": {"price": "cost"}, "retire": "warranty"}))
    one, two = (post(client, INTERPRET, turns=[{"text": text}]) for text in ("one", "two"))
    assert (one["intent"], one["fixed"], "fixed" in two) == ("cost", True, False)

    groups = {g["name"]: (g["turns"], g["suspects"]) for g in at_desk(client, "intents").json()}
    assert (groups["cost"], {"price", "warranty"} & {*groups}) == ((2, 1), set())
    examples = at_desk(client, "examples", intent="cost").json()["turns"]
    assert [(t["text"], t["label"]) for t in examples] == [("cheap?", "cost"), ("one", "cost")]
    label = partial(at_desk, client, "label", action="2", text="three", is_new=True)
    assert "retired" in label(intent="Warranty").json()["error"]
    assert label(intent="price").json() == labels.in_force()[-1].intent == "cost"


def test_a_reviewer_labels_skips_and_undoes_by_keyboard(live_bot, serve, page):
    client, (queue, labels) = serve(live_bot), review_of(live_bot.task.spec.database)
    marked = item(MARKUP, 3, "waiting", label=MARKUP, context=[("agent", MARKUP)], shop_id=MARKUP)
    queue.replace([item("how much is the red lamp", 1), item("haha ", 2), marked], now())
    open_review(page, client, key := Keys(queue.database).add(None))
    client.headers["Authorization"] = f"Bearer {key}"
    asked, notice = page.locator(".asked"), page.locator("#notice")

    def in_force():
        return [each.intent for each in labels.in_force()]

    # The save arrives, and its reply is lost.
    page.route("**/label", lambda route: route.fetch() and route.abort(), times=1)
    press(page, "1")
    expect(notice).to_contain_text("Not saved")
    expect(asked).to_have_text("how much is the red lamp")
    press(page, "1", "1", gap=50)
    expect(asked).to_have_text("haha")
    (label,) = labels.audit()
    assert (label.intent, label.by[:9]) == ("price", "Ann (key ")

    press(page, "s")
    expect(asked).to_have_text(MARKUP)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    press(page, "z")
    expect(asked).to_have_text("haha")
    press(page, "0")
    press(page, "1")
    expect(page.locator("#content")).to_have_text("Nothing waits for review.")
    assert in_force() == ["price", "UNK", MARKUP]
    for key in "il":
        press(page, key)
        expect(page.locator("#content")).to_contain_text(MARKUP)
        assert page.locator("img, b").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
    press(page, "ArrowDown", "Enter")
    expect(notice).to_have_text("Undid 1 label.")
    assert in_force() == ["price", "UNK"]

    press(page, "f")
    press(page, *"refund", "Enter")
    press(page, "e", "/", *"ret it", "Enter")
    expect(notice).to_have_text("Labelled “refund” as return_item.")
    turns = [{"text": "where is my lamp"}, {"text": "Refund!"}]
    assert post(client, INTERPRET, turns=turns)["fixed"]


@pytest.mark.slow
def test_an_intent_is_split_by_keyboard(live_bot, serve, page):
    client, (queue, labels) = serve(live_bot), review_of(live_bot.task.spec.database)
    said = ["price of tea", "discount on tea", "any discount", "no discount, the price"]
    examples = [item(t, None, "example", label="price", group=n // 2) for n, t in enumerate(said)]
    queue.replace([*examples, item("track it", 0, "suspect", label="price")], now())
    open_review(page, client)
    press(page, "i")
    expect(page.locator(".row", has_text="price")).to_contain_text("1 suspect · 5 turns")
    press(page, "/", *"price", "Enter")
    press(page, "Enter")
    expect(page.locator("label.row").first).to_have_text("track itprice?")
    press(page, "ArrowDown", "ArrowDown", "Enter")
    expect(page.locator("#count")).to_have_text("2 of 5 ticked")
    press(page, *["ArrowUp"] * 3, *"discount", "Enter")
    press(page, "a", *["ArrowDown"] * 4, "Space", "/", *"discount", "Enter")
    expect(page.locator("label.row")).to_have_count(1)
    assert {each.item.turn.text: each.intent for each in labels.in_force()} == dict.fromkeys(
        said[1:3], "discount"
    )
    press(page, "z")
    expect(page.locator("label.row")).to_have_count(3)
