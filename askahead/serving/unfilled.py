"""The answers that customers did not get, because a blank in them has no fact."""

from collections import defaultdict
from dataclasses import dataclass, field

from askahead.data.intent_tree import UNK
from askahead.database.conversations import Conversations
from askahead.database.knowledge import Knowledge
from askahead.serving.answer_names import answers_to
from askahead.serving.in_question import About, ItemsInQuestion
from askahead.serving.model import ServedModel


@dataclass
class Unfilled:
    turns: int = 0
    blanks: list[str] = field(default_factory=list)


def unfilled_answers(model: ServedModel, shop: Knowledge, since: int) -> dict[str, Unfilled]:
    """By intent, the turns whose answer could not be filled, and still could not be today."""
    asked = [
        (model.intent_changes.of(each.intent) or UNK, About(**each.about), each.turns)
        for each in Conversations(shop.database, model.task.spec).unfilled(shop.shop_id, since)
    ]
    written = answers_to({intent for intent, _, _ in asked} - {UNK}, shop, model)
    orders = shop.facts_of("order", {about.order for _, about, _ in asked if about.order})
    ids = [id_ for _, about, _ in asked for id_ in (about.product, about.ordered)]
    ids += [order.get("product_id") for order in orders.values()]
    items = {"order": orders, "product": shop.facts_of("product", {*filter(None, ids)})}
    found = defaultdict[str, Unfilled](Unfilled)
    for intent, about, turns in asked:
        in_question = ItemsInQuestion(about, None, lambda kind, id_: items[kind].get(id_))
        if missing := in_question.fill(written.get(intent, "")).missing:
            found[intent].turns += turns
            found[intent].blanks = sorted({*found[intent].blanks, *missing})
    return dict(found)
