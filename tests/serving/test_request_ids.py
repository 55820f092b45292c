"""A client's own id for a request."""

from concurrent.futures import ThreadPoolExecutor

import pandas as pd

from askahead.database.connection import Database
from askahead.database.keys import Keys
from testkit.server import post
from testkit.shop import day
from testkit.traffic import CHAT, FEEDBACK, INTERPRET, SUGGEST, rows_on

WHEN = {"timestamp": f"{day(7)}T09:00:00"}


def test_tries_under_one_id_are_one_request_and_another_body_is_refused(live_shop, serve, database):
    client = serve(live_shop.configure(serving={"database": database}))
    body = {"request_id": "t-1", "features": {"tier": "plus", "region": "east"}, **WHEN}
    with ThreadPoolExecutor(6) as pool:
        first, *others = pool.map(lambda _: post(client, SUGGEST, **body), range(6))
    reordered = body | {"features": {"region": "east", "tier": "plus"}}
    assert [*others, post(client, SUGGEST, **reordered)] == [first] * 6
    assert first["request_id"] == "t-1"
    refused = client.post(SUGGEST, json=body | {"features": {"tier": "basic"}})
    assert (refused.status_code, refused.json()["error"][:11]) == (409, "request_id:")
    post(client, FEEDBACK, request_id="t-1", intent="order_help")
    found = rows_on(live_shop, day(7))[["request_id", "intent", "feature:tier"]]
    assert found.to_numpy().tolist() == [["t-1", "order_help", "plus"]]


def test_an_id_belongs_to_its_shop_and_model(live_shop, live_bot, serve, database):
    client = serve(
        *(each.configure(serving={"database": database}) for each in (live_shop, live_bot))
    )
    for shop_id in "ab":
        post(client, SUGGEST, request_id=1, shop_id=shop_id, user_id=shop_id, **WHEN)
    post(client, INTERPRET, request_id=1, shop_id="b", turns=[{"text": "hi"}])

    def feedback(headers=None, **body):
        response = client.post(FEEDBACK, json={"request_id": 1} | body, headers=headers)
        return response.status_code, response.json().get("error", "").partition(":")[0]

    assert feedback(intent="order_help") == (409, "shop_id")
    assert feedback(intent="order_help", shop_id="b") == (409, "model")
    assert feedback(intent="order_help", shop_id="b", model="shop") == (200, "")
    keys = Keys(Database(database))
    of_a, of_c = ({"Authorization": f"Bearer {keys.add(shop_id)}"} for shop_id in "ac")
    assert feedback(of_a, intent="refund_help") == (200, "")
    assert feedback(of_a, intent="order_status", shop_id="b") == (403, "shop_id")
    assert feedback(of_c, intent="order_status") == (404, "request_id")
    found = rows_on(live_shop, day(7))[["user_id", "intent"]]
    assert found.to_numpy().tolist() == [["a", "refund_help"], ["b", "order_help"]]


def test_a_retried_turn_of_a_chat_is_answered_and_kept_as_its_first_try(live_bot, serve):
    client, chat = serve(live_bot), {"shop_id": "a", "conversation_id": "1"}
    first = post(client, CHAT, **chat, request_id="1", text="and the blue one?")
    post(client, CHAT, **chat, request_id="2", text="cancel my mug")
    assert post(client, CHAT, **chat, request_id="1", text="and the blue one?") == first
    assert client.post(CHAT, json=chat | {"request_id": "1", "text": "no"}).status_code == 409
    texts = rows_on(live_bot, pd.Timestamp.now("UTC").date())["text"]
    assert list(texts) == ["and the blue one?", "cancel my mug"]


def test_a_misspelt_feature_is_named_and_counted_but_an_ignored_one_is_not(live_shop, serve):
    client = serve(live_shop.configure(features={"ignore": ["note"]}))
    reply = post(client, SUGGEST, features={"Teir": "plus", "Region": "east", "note": "x"})
    assert reply["unknown_features"] == ["Teir"]
    assert "unknown_features" not in post(client, SUGGEST, features={"tier": "never seen"})
    assert 'askahead_unknown_features_total{model="shop"} 1.0' in client.get("/metrics").text
