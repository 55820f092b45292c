"""A reviewed label changes the server's answer at once, but only where it means the same."""

import itertools
import uuid
from functools import partial

import pytest
import sqlalchemy as sa
from hypothesis import given
from hypothesis import strategies as st

from askahead.database.connection import Database
from askahead.database.log import Log
from askahead.database.trouble import DatabaseTrouble
from askahead.privacy.forgetting import forget
from askahead.protocols.chat import ChatQuery
from askahead.records.review import plain_text
from askahead.records.traffic import LoggedRequest
from askahead.serving.fix_rules import Fix, TextFixes, context_of
from askahead.serving.fixes import Fixes
from testkit.chat_bot import ChatBot
from testkit.review import item, review_of
from testkit.searching import logged
from testkit.server import eventually, post
from testkit.traffic import CHAT, INTERPRET

ASKED = [("user", "my lamp broke"), ("agent", "Shall I send a new one?")]
OTHERWISE = [("user", "my lamp is late"), ("agent", "Shall I cancel it?")]
SENTENCE = "how much is the red lamp"


def fix(text, earlier=(), intent="a", everywhere=None):
    return Fix(plain_text(text), context_of(earlier), intent, everywhere)


def answers(*fixes):
    """As a first turn, after ASKED, and after OTHERWISE."""
    return [TextFixes.of(fixes).after(context_of(each)) for each in ([], ASKED, OTHERWISE)]


@pytest.mark.parametrize(
    "text",
    [
        *(
            "yes",
            "the second one",
            "what about the blue one",
            "sí, el segundo",
            "да, второй",
            "हाँ दूसरा वाला",
            "👍",
        ),
        *("是的,第二个", "はい、お願いします", "ใช่ครับ", "A-1001 A-1002 1 2 3 4", "it is [phone]"),
    ],
)
def test_a_short_answer_is_fixed_only_after_the_same_turns(text):
    assert answers(fix(text, ASKED)) == [None, "a", None]
    assert answers(fix(text)) == ["a", None, None]


@pytest.mark.parametrize("text", [SENTENCE, "我想知道这盏红色的台灯卖多少钱"])
def test_a_sentence_is_fixed_everywhere_once_it_has_opened_a_conversation(text):
    assert answers(fix(text)) == ["a", "a", "a"]
    assert answers(fix(text, ASKED)) == ["a", "a", None]
    assert answers(fix(text), fix(text, ASKED, "b")) == ["a", "b", None]
    assert answers(fix(text), fix(text, intent="b")) == ["b", "b", "b"]


def test_the_reviewer_has_the_last_word_on_how_far_a_fix_goes():
    assert answers(fix(SENTENCE, everywhere=False)) == ["a", None, None]
    widened = fix("refund", intent="b", everywhere=True)
    assert answers(fix("refund", ASKED), widened) == ["b", "b", "b"]
    assert answers(widened, fix("refund", ASKED)) == ["b", "a", "b"]


def as_turns(text, earlier):
    return [{"role": role, "text": said} for role, said in (*earlier, ("user", text))]


def ask(client, text, earlier=()):
    return post(client, INTERPRET, turns=as_turns(text, earlier))


def test_a_label_reaches_every_route_of_every_server_and_can_be_undone(live_bot, serve, database):
    live_bot.configure(serving={"database": database})
    first, second = serve(live_bot), serve(live_bot)
    _, labels = review_of(database)
    masked = live_bot.task.spec.masker.text(f"{SENTENCE} for a@example.com")
    sent = " How much is  the RED lamp for b@example.org?"
    before = ask(first, sent)
    assert "fixed" not in before
    labels.add("1", [(item(masked), "brand new"), (item("yes", context=ASKED), "stock")], "ann")
    for client in (first, second):
        eventually(lambda client=client: "fixed" in ask(client, sent))

    reply = ask(first, sent, OTHERWISE)
    assert (reply["intent"], reply["path"]) == ("brand new", ["brand new"])
    assert [each["score"] for each in reply["intents"]] == [1, 0, 0, 0, 0, 0]
    assert ask(first, "Yes!", ASKED)["path"][::2] == ["(all)", "stock"]
    assert "fixed" not in ask(first, "yes", OTHERWISE) | ask(first, "yes")
    tensor = {"name": "text", "shape": [2], "datatype": "BYTES", "data": [sent, "hello"]}
    outputs = post(second, "/v2/models/bot/infer", inputs=[tensor])["outputs"]
    assert (outputs[0]["data"][0], outputs[-1]["data"]) == ("brand new", [True, False])

    second.put("/v1/shops/a/answers/price", json={"answer": "Cheap."})
    say = partial(post, second, CHAT, shop_id="a", conversation_id="1", text=sent)
    assert say()["action"] == "handover"
    assert second.get("/v1/shops/a/unanswered").json() == [{"intent": "brand new", "turns": 1}]
    assert "brand new" in second.get("/v1/overview").json()["intents"]
    second.put("/v1/shops/a/answers/brand new", json={"answer": "Hello."})
    said = say(conversation_id="2")
    assert (said["answer"], said["fixed"]) == ("Hello.", True)
    assert logged(database, "answer, fix")[-1] == (before["intent"], "brand new")

    labels.undo("1", "bo")
    eventually(lambda: ask(first, sent)["intents"] == before["intents"])


def test_fixes_need_no_query_outlast_the_database_and_end_with_forget(live_bot, serve, monkeypatch):
    _, labels = review_of(live_bot.task.spec.database)
    labels.add("1", [(item(SENTENCE, user_id="zoe"), "stock")], "ann")
    client = serve(live_bot)

    def down(*_, **__):
        raise DatabaseTrouble("down")

    with monkeypatch.context() as patch:
        patch.setattr(Database, "transaction", down)
        eventually(lambda: 'fixes_behind{model="bot"} 1' in client.get("/metrics").text)
        assert ask(client, SENTENCE)["intent"] == "stock"
    forget(live_bot.task, "user", "zoe", None)
    eventually(lambda: "fixed" not in ask(client, SENTENCE))


@given(st.lists(st.tuples(st.integers(0, 3), st.sampled_from(["a", "b", None]), st.booleans())))
def test_a_server_that_follows_each_change_agrees_with_a_new_one(tmp_path_factory, steps):
    spec = ChatBot(tmp_path_factory.getbasetemp() / "follows").task.spec
    spec = spec.model_copy(update={"name": uuid.uuid4().hex})
    _, labels = review_of(spec.database, spec.name)
    turns = [item(text, context=each) for text in ("yes", SENTENCE) for each in ([], ASKED)]
    old, new = Fixes(spec, labels.database), Fixes(spec, labels.database)
    for number, (at, intent, is_seen) in enumerate(steps):
        if intent:
            labels.add(str(number), [(turns[at], intent)], "ann")
        else:
            labels.undo(str(number - 1 - at), "ann")
        if is_seen:
            old.refresh()
    old.refresh()
    new.refresh()
    for text, earlier in itertools.product(("yes", SENTENCE), ([], ASKED, OTHERWISE)):
        query = ChatQuery(turns=as_turns(text, earlier))
        assert (old.intent_for(query), old.intents) == (new.intent_for(query), new.intents)


def test_a_canary_gets_no_credit_for_a_fix(tmp_path):
    log = Log(Database(str(tmp_path / "log.db")), "bot")
    for name, fixed in (("1", None), ("2", "price")):
        log.add(LoggedRequest(name, "v", 0, {}, "price", [], experiment="e", fix=fixed))
    with log.database.transaction() as connection:
        connection.execute(sa.text("UPDATE requests SET label = 'price', satisfied = true"))
    (totals,) = log.outcomes("e")["v"]
    assert (totals.requests, totals.right, totals.satisfied) == (1, 1, 1)
