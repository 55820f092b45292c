"""Turns for the review queue."""

from askahead.database.connection import Database
from askahead.database.review import ReviewQueue
from askahead.database.review_labels import ReviewLabels
from askahead.records.review import ReviewItem, ReviewTurn


def item(text, rank=0, reason="doubtful", **fields):
    """The fields may be the item's or its turn's."""
    of_turn = {name: fields.pop(name) for name in ReviewTurn.model_fields if name in fields}
    return ReviewItem(turn=ReviewTurn(text=text, **of_turn), reason=reason, rank=rank, **fields)


def review_of(location, model="bot"):
    database = Database(location)
    return ReviewQueue(database, model), ReviewLabels(database, model)


def texts(items):
    return [each.turn.text for each in items]
