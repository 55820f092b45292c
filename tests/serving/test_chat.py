"""A chat's conversation: whose it is, what it is about, and how much of it is read."""

import datetime as dt
import json
import random
from functools import partial

import pytest
import sqlalchemy as sa

from askahead.database.connection import Database
from askahead.database.conversations import Conversations
from askahead.database.log import Log
from askahead.database.recent import RecentRequests
from askahead.database.tables import answers, items, requests
from askahead.serving.model import ServedModel
from askahead.tasks.interpret.inputs.tables import chats_around
from testkit.searching import logged
from testkit.server import post
from testkit.staff import Staff
from testkit.traffic import CHAT, INTERPRET, logged_rows

MINUTE = 60 * 10**6
PRICE, WHERE = "how much is the red lamp", "where is my lamp"
SHEETS = {
    "answers": "intent,answer\nprice,The {name} costs {price}.\n"
    "order_status,Your {product.name} goes to {order.address}.\n",
    "products": "sku,name,price\nlamp,lamp,29\nmug,mug,6\nvase,vase,\n",
    "orders": "order_id,address,Product ID,User ID,price\n"
    "o1,Elm Street,lamp,,35\no2,Oak Lane,mug,zoe,\no3,Fir Road,,,\n",
}
TO_ELM_STREET = "Your lamp goes to Elm Street."


@pytest.fixture
def chat(live_bot, serve, database):
    """Sends each turn to the other of two servers, as it might go to another worker."""
    live_bot.configure(serving={"database": database})
    clients = [serve(live_bot), serve(live_bot)]
    for shop in "ab":
        for name, sheet in SHEETS.items():
            clients[0].post(f"/v1/shops/{shop}/{name}.csv", content=sheet).raise_for_status()

    def say(text, conversation_id="1", shop_id="a", **ids):
        clients.reverse()
        where = {"conversation_id": conversation_id, "shop_id": shop_id}
        return post(clients[0], CHAT, text=text, **where, **ids)

    say.client = clients[0]
    return say


def execute(database, statement):
    with (opened := Database(database)).transaction() as connection:
        connection.execute(statement)
    opened.close()


def let_pass(database, minutes):
    execute(database, requests.update().values(time=requests.c.time - minutes * MINUTE))


def test_a_conversation_belongs_to_its_user_and_expires(chat, database):
    def where(*conversation, **ids):
        return chat(WHERE, *conversation, **ids)["answer"]

    assert where(user_id="amy", order_id="o1") == TO_ELM_STREET
    for other in ({"user_id": "bob"}, {}, {"user_id": "1"}):
        assert where(**other) is None
    assert where(user_id="amy", shop_id="b") is where(user_id="amy", trial=True) is None
    assert where(user_id="amy") == TO_ELM_STREET

    # Whoever signs in takes the anonymous turns along, and leaves them to no one else.
    assert where("2", order_id="o1") == where("2") == where("2", user_id="amy") == TO_ELM_STREET
    assert where("2", user_id="bob") is where("2") is None
    assert where("amy", user_id="amy", order_id="o1") == TO_ELM_STREET
    assert where("amy") is None

    assert where("3", order_id="o1") == TO_ELM_STREET
    for minutes, expected in [(59, TO_ELM_STREET), (59, TO_ELM_STREET), (61, None), (0, None)]:
        let_pass(database, minutes)
        assert where(user_id="amy") == where("3") == expected


def test_an_answer_is_about_the_order_or_about_another_product_and_never_both(chat):
    assert chat(WHERE, order_id="o1")["answer"] == TO_ELM_STREET
    assert chat(PRICE, product_id="mug")["answer"] == "The mug costs 6."
    assert chat(WHERE)["answer"] == TO_ELM_STREET
    assert chat(WHERE, order_id="o1", product_id="mug")["answer"] == TO_ELM_STREET
    assert chat(PRICE)["answer"] == "The mug costs 6."
    assert chat(WHERE, order_id="o1")["answer"] == TO_ELM_STREET
    assert chat(PRICE)["answer"] == "The lamp costs 29."

    no_price, unknown = chat(PRICE, product_id="vase"), chat(PRICE, product_id="sofa")
    assert (no_price["answer"], no_price["missing"], no_price["not_found"]) == (None, ["price"], {})
    assert (unknown["answer"], unknown["not_found"]) == (None, {"product": "sofa"})

    assert chat(WHERE, order_id="o3")["missing"] == ["product.name"]
    chat(PRICE, product_id="mug")
    assert chat(WHERE)["missing"] == ["product.name"]
    chat(WHERE, "2", order_id="o3", product_id="vase")
    chat(PRICE, "2", product_id="mug")
    assert chat(WHERE, "2")["answer"] == "Your vase goes to Fir Road."

    theirs, none = (chat(WHERE, "3", user_id="bob", order_id=order) for order in ("o2", "o9"))
    assert (theirs["not_found"], none["not_found"]) == ({"order": "o2"}, {"order": "o9"})
    assert (theirs["answer"], theirs["missing"]) == (None, none["missing"])
    assert chat(PRICE, "3", user_id="bob", order_id="o2")["answer"] is None
    assert chat(WHERE, "3", user_id="zoe", order_id="o2")["answer"] == "Your mug goes to Oak Lane."


def test_any_heading_is_filled_and_no_raw_blank_is_sent(chat, database):
    def answered(answer, product_id):
        chat.client.put("/v1/shops/a/answers/price", json={"answer": answer}).raise_for_status()
        reply = chat(PRICE, product_id=product_id)
        return reply["answer"] or reply["missing"]

    sheet = "SKU,Price (EUR),Tél. SAV\nnew,9,3949\n"
    chat.client.post("/v1/shops/a/products.csv", content=sheet.encode()).raise_for_status()
    as_0_1_stored_it = {"price_(eur)": "9", "tél._sav": "3949"}
    row = {"shop_id": "a", "kind": "product", "item_id": "old", "facts": as_0_1_stored_it}
    execute(database, items.insert().values(row))
    for product_id in ("new", "old"):
        for answer in ("{product.Price (EUR)}, {Tél. SAV}", "{product.price_(eur)}, {tél._sav}"):
            assert answered(answer, product_id) == "9, 3949"
    assert answered("{product.Price (USD)}", "new") == ["product.Price (USD)"]
    assert answered("It is {product.price.", "lamp") == ["{product.price"]
    execute(database, answers.update().values(text="  "))  # which 0.1.0 accepted
    assert chat(PRICE)["action"] == "handover"


def test_an_answer_that_could_not_be_filled_is_listed_until_it_can_be(chat):
    def unanswered():
        return chat.client.get("/v1/shops/a/unanswered").json()

    for ids in [{}, {}, {"trial": True}, {"shop_id": "b"}, {"product_id": "mug"}]:
        chat(PRICE, **{"product_id": "vase"} | ids)
    chat(WHERE, "2", order_id="o3")
    assert unanswered() == [
        {"intent": "price", "turns": 2, "blanks": ["price"]},
        {"intent": "order_status", "turns": 1, "blanks": ["product.name"]},
    ]
    chat.client.post("/v1/shops/a/products.csv", content="sku,price\nvase,3\n")
    assert [each["intent"] for each in unanswered()] == ["order_status"]
    chat.client.post("/v1/shops/a/orders.csv", content="order_id,product_id\no3,mug\n")
    assert unanswered() == []


def test_a_long_chat_reads_and_logs_little_and_is_answered_as_from_all_its_turns(
    chat, database, monkeypatch
):
    fetched, before = [], Conversations.before
    monkeypatch.setattr(
        Conversations,
        "before",
        lambda *a, **k: (fetched.append(each) or each for each in before(*a, **k)),
    )
    draw, turns = random.Random(0), []
    for number in range(40):
        fetched.clear()
        text = draw.choice([PRICE, WHERE, "and the blue one?", "", "cancel my mug " * 30])
        say = partial(chat, text, order_id="o1", user_id="amy", request_id=number)
        reply = say()
        turns.append({"role": "user", "text": text})
        whole = post(chat.client, INTERPRET, turns=turns)["intents"][0]
        assert reply["intent"] == whole["intent"]
        assert reply["score"] == pytest.approx(whole["score"], abs=1e-4)
        assert len(fetched) < 15
        assert say()["score"] == pytest.approx(reply["score"], abs=1e-4)
        turns += [{"role": "agent", "text": reply["answer"]}] if reply["answer"] else []
    rows = logged(database, "reply, CAST(query AS TEXT)")
    assert {len(json.loads(body)["turns"]) for reply, body in rows if reply is not None} == {1}


@pytest.mark.slow
def test_the_night_and_the_review_give_a_turn_the_context_that_the_server_gave_it(
    chat, live_bot, database, monkeypatch
):
    monkeypatch.setattr("askahead.database.conversations._ROWS_AT_ONCE", 2)
    read, infer = {}, ServedModel.infer

    def noting(model, query, *others, **options):
        *context, last = (turn.text for turn in query.turns)
        read[last] = context
        return infer(model, query, *others, **options)

    monkeypatch.setattr(ServedModel, "infer", noting)
    draw = random.Random(1)
    request_ids = []
    for number in range(40):
        let_pass(database, draw.choice([0, 0, 0, 0, 35, 70]))
        user = draw.choice([None, None, None, "amy", "amy", "bob", "1"])
        reply = chat(f"turn {number}", user_id=user, shop_id=draw.choice("aaab"))
        request_ids.append(reply["request_id"])
    assert {0, 1, 2, 3} <= {*map(len, read.values())}

    snapshot, rows = logged_rows(live_bot, dt.date.today() + dt.timedelta(1))
    threads = [[t.text for t in c] for c in chats_around(snapshot.examples, rows).conversations]
    assert {text: each[:at] for each in threads for at, text in enumerate(each)} == read

    log = Log(Database(database), "bot")
    as_item = RecentRequests(log.database, "bot", since=0).as_item
    shown = [as_item(log.find(each), "random", live_bot.task.spec).turn for each in request_ids]
    assert {turn.text: [text for _, text in turn.context] for turn in shown} == read


def test_while_the_database_fails_the_chat_says_so_and_afterwards_goes_on(chat, database):
    chat(WHERE, order_id="o1")
    execute(database, sa.text("ALTER TABLE requests RENAME TO away"))
    message = {"shop_id": "a", "conversation_id": "1", "text": PRICE, "product_id": "mug"}
    assert chat.client.post(CHAT, json=message).status_code == 503
    execute(database, sa.text("ALTER TABLE away RENAME TO requests"))
    assert chat(PRICE)["answer"] == "The lamp costs 29."


@pytest.mark.slow
def test_an_id_fills_a_blank_under_its_own_heading(live_bot, serve):
    staff = Staff(client := serve(live_bot))
    staff.load("orders.csv", "Order no.,Status\no1,late\n", id_column="Order no.")
    saved = staff.put("answers/order_status", answer="{order.Order no.} is {Status}.")
    assert "Unknown-Blanks" not in saved.headers
    said = post(client, CHAT, shop_id="a", conversation_id="1", text=WHERE, order_id="o1")
    assert said["answer"] == "o1 is late."
