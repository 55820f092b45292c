"""Changes to the intents of the simulated bots, and a chat in which to see them."""

import uuid

from askahead.night.intent_changes import live_intents
from testkit.server import post
from testkit.traffic import CHAT

OLD, MERGED, GONE = "order_status", ("refund_status", "delivery_status"), "payment_status"
SHOP_CHANGES = {"rename": {OLD: "new", **dict.fromkeys(MERGED, "merged")}, "retire": [GONE]}
CHAT_CHANGES = {
    "rename": {"price": "cost", "cancel_order": "undo_order", "return_item": "undo_order"},
    "retire": ["warranty"],
}
CHAT_INTENTS = {"cost", "undo_order", "stock", "shipping_fee", "order_status"}
QUESTIONS = {
    "price": "what does the red lamp cost",
    "stock": "is the red lamp in stock",
    "order_status": "where is my red lamp",
    "cancel_order": "cancel my red lamp",
    "return_item": "i want to return the red lamp",
    "warranty": "is there a warranty on the red lamp",
}


def say(client, topic):
    """Opens a chat with shop `a`."""
    return post(client, CHAT, shop_id="a", conversation_id=uuid.uuid4().hex, text=QUESTIONS[topic])


def write_answers(client, *names):
    for name in names:
        client.put(f"/v1/shops/a/answers/{name}", json={"answer": f"On {name}."}).raise_for_status()


def trained_intents(shop):
    return {*live_intents(shop.store)} - {"UNK"}
