"""A new topic goes from the chat, through a night and the two pages, back into the chat."""

import datetime as dt
from functools import partial

import pytest
from playwright.sync_api import expect

from askahead.database.keys import Keys
from askahead.demo.chats import day_of_chats
from testkit.browsing import tab_to
from testkit.review import open_review, press, review_of
from testkit.server import eventually, post
from testkit.shop import day
from testkit.traffic import CHAT

pytestmark = pytest.mark.slow

TODAY = (dt.datetime.now(dt.UTC).date() - day(0)).days
UNSEEN = "could you gift wrap the purple chair"


def test_by_keyboard_on_a_phone_a_new_topic_becomes_an_intent_with_an_answer(bot, serve, page):
    bot.log_days(range(TODAY - 7, TODAY))
    assert bot.night(TODAY - 1).outcome == "promoted"
    client, (queue, labels) = serve(bot), review_of(bot.task.spec.database)
    key = Keys(queue.database).add(None)
    client.headers["Authorization"] = f"Bearer {key}"
    say = partial(post, client, CHAT, shop_id="acme")
    topic = day_of_chats(day(TODAY), 70, ["gift_wrap"]).query("intent == 'gift_wrap'")
    usual = day_of_chats(day(TODAY), 150).dropna()
    for kind, turns in enumerate((topic, usual)):
        for turn in turns.drop_duplicates("conversation_id").itertuples():
            say(conversation_id=f"{kind}-{turn.conversation_id}", text=turn.text)
    bot.night(TODAY)

    open_review(page, client, key)
    press(page, "t")
    press(page, "Enter")
    expect(page.locator("#title")).to_have_text("New topic")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    members = page.locator(".row q").all_text_contents()
    for text in members:
        if text not in {*topic["text"]}:
            page.keyboard.press("Space")
        page.keyboard.press("ArrowDown")
    press(page, "/", *"gift_wrap", "Enter")
    expect(page.locator("#notice")).to_contain_text("as gift_wrap. Shops can now write an answer")
    labelled = {each.item.turn.text for each in labels.in_force()}
    assert labelled == {*members} & {*topic["text"]}

    tab_to(page, page.get_by_role("link", name="Shops' answers"))
    page.keyboard.press("Enter")
    expect(page.get_by_label("Shop", exact=True)).to_be_focused()
    page.keyboard.type("acme\n")
    expect(page.locator("main")).to_be_visible()
    tab_to(page, page.get_by_role("button", name="Add answer"))
    page.keyboard.press("Enter")
    expect(page.get_by_label("Intent", exact=True)).to_be_focused()
    page.keyboard.type("gift_wrap")
    tab_to(page, page.get_by_label("Answer", exact=True))
    page.keyboard.type("We wrap it for free.")
    tab_to(page, page.get_by_role("button", name="Save answer"))
    page.keyboard.press("Enter")
    expect(page.locator("#notice")).to_have_text("Saved gift_wrap.")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    at_once = say(conversation_id="now", text=min(labelled))
    assert (at_once["answer"], at_once["fixed"]) == ("We wrap it for free.", True)

    assert bot.night(TODAY).outcome == "promoted"
    live = bot.store.live().version
    eventually(lambda: say(conversation_id="wait", text="hi", trial=True)["version"] == live)
    learned = say(conversation_id="later", text=UNSEEN)
    assert (learned["answer"], learned["fixed"]) == ("We wrap it for free.", False)
