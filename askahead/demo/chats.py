"""A simulated shop's chats, in which "and the blue one?" means something only in its context."""

import datetime as dt
import random
from collections.abc import Iterator, Sequence

import pandas as pd

from askahead.data.intent_tree import UNK

_TOPICS = {  # what users ask, and what the agent answers
    "price": (
        ["how much is the {}", "what does the {} cost", "price of the {}", "is the {} expensive"],
        "That one costs 29 euros.",
    ),
    "stock": (
        ["is the {} in stock", "do you still have the {}", "is the {} sold out", "any {} left"],
        "We have a few in the warehouse.",
    ),
    "shipping_fee": (
        ["how much is shipping for the {}", "is delivery free for the {}", "postage on the {}"],
        "Shipping is free over 39 euros.",
    ),
    "order_status": (
        ["where is my {}", "my {} has not arrived", "when will the {} come", "track my {}"],
        "It is on its way to you.",
    ),
    "cancel_order": (
        ["cancel my {}", "i no longer want the {}", "stop the order for the {}"],
        "I have cancelled it.",
    ),
    "return_item": (
        ["i want to return the {}", "can i send back the {}", "the {} does not fit, take it back"],
        "Send it back within 30 days.",
    ),
    "warranty": (
        ["is there a warranty on the {}", "how long is the {} guaranteed", "my {} broke"],
        "It is covered for two years.",
    ),
    "gift_wrap": (
        ["can you gift wrap the {}", "wrap the {} as a present", "add a gift card to the {}"],
        "We will wrap it nicely.",
    ),
}
USUAL_INTENTS = tuple(_TOPICS)[:-1]

_GOODS = ["jacket", "lamp", "kettle", "backpack", "scarf", "chair", "watch", "blanket", "mug"]
_COLOURS = ["blue", "red", "green", "black", "white", "large", "small"]
_OPENINGS = ["", "", "hi, ", "hello, ", "sorry, ", "quick question: ", "please, "]
_FOLLOW_UPS = ["and the {} one?", "what about the {} one", "same for the {} one?"]
_SMALL_TALK = [
    "nice weather today",
    "are you a robot",
    "tell me a joke",
    "haha",
    "who won the match",
]


def day_of_chats(date: dt.date, count: int, intents: Sequence[str] = USUAL_INTENTS) -> pd.DataFrame:
    draw, rows = random.Random(date.toordinal()), []
    starts = sorted(draw.randrange(80_000) for _ in range(count))
    for number, start in enumerate(starts):
        for turn, (role, text, intent) in enumerate(_chat(draw, intents)):
            time = pd.Timestamp(date, tz="UTC") + dt.timedelta(seconds=start + 20 * turn)
            rows.append((f"{date:%Y%m%d}-{number}", turn, time, role, text, intent))
    columns = ["conversation_id", "turn", "timestamp", "role", "text", "intent"]
    return pd.DataFrame(rows, columns=columns)


def _chat(draw: random.Random, intents: Sequence[str]) -> Iterator[tuple[str, str, str | None]]:
    if draw.random() < 0.2:
        yield "agent", "Welcome! How can I help?", None
    for _ in range(draw.randint(1, 2)):
        if draw.random() < 0.12:
            yield "user", draw.choice(_OPENINGS) + draw.choice(_SMALL_TALK), UNK
            yield "agent", "I can help with orders and products.", None
        intent = draw.choice(intents)
        questions, answer = _TOPICS[intent]
        item = f"{draw.choice(_COLOURS)} {draw.choice(_GOODS)}"
        yield "user", draw.choice(_OPENINGS) + draw.choice(questions).format(item), intent
        yield "agent", answer, None
        if draw.random() < 0.4:
            yield "user", draw.choice(_FOLLOW_UPS).format(draw.choice(_COLOURS)), intent
            yield "agent", answer, None
