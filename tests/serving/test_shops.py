"""The chat, and the knowledge bases behind it."""

import json
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

from askahead.database.connection import Database
from askahead.database.keys import Keys
from askahead.registry import promotion
from testkit.server import add_version, post

ANSWERS = """intent,answer
price,The {product.name} costs {price}.
stock,We have {product.stock}.
order_status,Your {product.name} is {order.status}.
(handover),One moment.
"""


def stock_up(client, shop="a", headers=None):
    for name, content in [
        ("answers", ANSWERS),
        ("products", "Product ID,Name,Price,Stock\n007,lamp,29,3\nblue,{price} lamp,31,\n"),
        ("orders", "order_id,status,product_id\no1,late,007\n"),
    ]:
        client.post(
            f"/v1/shops/{shop}/{name}.csv", content=content, headers=headers
        ).raise_for_status()


def test_the_chat_keeps_the_conversation_and_answers_from_the_shops_knowledge(
    live_bot, serve, database
):
    client = serve(live_bot.configure(serving={"database": database}))
    stock_up(client)
    say = partial(post, client, "/v1/chat", shop_id="a", conversation_id="1")
    assert say(text="how much is the red lamp", product_id="007")["answer"] == "The lamp costs 29."
    assert (
        say(text="and the blue one?", product_id="blue")["answer"] == "The {price} lamp costs 31."
    )
    unfilled = say(text="is the blue lamp in stock")
    assert (unfilled["intent"], unfilled["missing"]) == ("stock", ["product.stock"])
    assert unfilled["action"] != "answer"
    assert say(text="where is my lamp", order_id="o1")["answer"] == "Your lamp is late."
    nonsense = say(text="")
    assert [nonsense[key] for key in ("intent", "action", "answer")] == [
        "UNK",
        "handover",
        "One moment.",
    ]

    elsewhere = say(text="how much is the red lamp", shop_id="b", product_id="007")
    assert (elsewhere["intent"], elsewhere["action"], elsewhere["answer"]) == (
        "price",
        "handover",
        None,
    )
    for text in ("cancel my mug", "my red watch broke", "cancel my chair"):
        say(text=text, conversation_id=text)
    say(text="i want to return the red mug", conversation_id="staff", trial=True)
    assert client.get("/v1/shops/a/unanswered").json() == [
        {"intent": "cancel_order", "turns": 2},
        {"intent": "stock", "turns": 1, "blanks": ["product.stock"]},
        {"intent": "warranty", "turns": 1},
    ]


def test_a_doubtful_turn_gets_the_likely_answers_to_choose_from(live_bot, serve):
    def doubt(bundle):
        info = json.loads((bundle / "interpreter.json").read_text())
        info["calibration"] = {"temperature": 4, "threshold": 0.9}
        (bundle / "interpreter.json").write_text(json.dumps(info))

    promotion.promote(live_bot.store, add_version(live_bot, "doubtful", doubt), None)
    stock_up(client := serve(live_bot))
    message = {"shop_id": "a", "conversation_id": "1", "product_id": "007"}
    reply = post(client, "/v1/chat", **message, text="how much is the red lamp")
    assert (reply["intent"], reply["action"], reply["answer"]) == ("UNK", "suggest", None)
    assert reply["suggestions"][0]["answer"] == "The lamp costs 29."


def test_one_shop_can_neither_read_nor_change_anothers(live_bot, serve, database):
    client, keys = (
        serve(live_bot.configure(serving={"database": database})),
        Keys(Database(database)),
    )
    ours, theirs, operator = (
        {"Authorization": f"Bearer {keys.add(shop)}"} for shop in ("a", "b", None)
    )
    stock_up(client, "a", ours)
    message = {
        "shop_id": "a",
        "conversation_id": "1",
        "text": "how much is it",
        "product_id": "007",
    }
    asked = post(client, "/v1/chat", ours, **message)

    paths = client.get("/openapi.json").json()["paths"]
    names = {"shop_id": "a", "intent": "price", "catalogue": "products", "item_id": "007"}
    names["table"] = "products"
    attempts = [
        (m, path.format(**names)) for path in paths if "{shop_id}" in path for m in paths[path]
    ]
    assert len(attempts) == 13
    for method, path in attempts:
        body = {"answer": "x"} if "answers" in path else {"facts": {}}
        assert client.request(method, path, json=body, headers=theirs).status_code == 403
    assert client.post("/v1/chat", json=message, headers=theirs).status_code == 403
    query = {"shop_id": "a", "turns": [{"text": "hi"}]}
    assert client.post("/v1/models/bot/interpret", json=query, headers=theirs).status_code == 403
    feedback = {"request_id": asked["request_id"], "intent": "stock"}
    assert client.post("/v1/feedback", json=feedback, headers=theirs).status_code == 404
    for path in ("answers", "products", "unanswered"):
        assert not client.get(f"/v1/shops/b/{path}", headers=theirs).json()
    assert client.delete("/v1/shops/b/products/007", headers=theirs).status_code == 404
    assert len(client.get("/v1/shops/a/answers", headers=operator).json()) == 4


def test_a_page_from_another_origin_changes_nothing(live_bot, serve, page, tmp_path):
    client = serve(live_bot)
    target = str(client.base_url.join("/v1/shops/a/answers.csv"))
    with HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    ) as other:
        threading.Thread(target=other.serve_forever, daemon=True).start()
        page.goto(f"http://127.0.0.1:{other.server_port}")
        page.evaluate(
            "([url, body]) => fetch(url, {method: 'POST', mode: 'no-cors', body})",
            [target, ANSWERS],
        )
        other.shutdown()
    assert client.post(target, content=ANSWERS, headers={"Origin": "null"}).status_code == 403
    assert 'route="(none)",status="403"} 2' in client.get("/metrics").text
    assert client.get("/v1/shops/a/answers").json() == {}
