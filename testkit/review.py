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


def at_desk(client, route, tab="tab", name="ann", headers=None, **body):
    """Calls one of the review page's routes."""
    body |= {"tab": tab, "name": name}
    return client.post(f"/v1/review/bot/{route}", json=body, headers=headers)


def open_review(page, client, key=None):
    """Signs in by keyboard, on a phone."""
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(str(client.base_url.join("/review")))
    page.wait_for_selector("#sign-in input:focus")

    if key:
        page.keyboard.type(key)
        page.keyboard.press("Tab")
    page.keyboard.type("Ann\n")
    page.wait_for_selector("#view:focus")


def press(page, *keys, gap=0):
    """Presses keys once the page is idle, and too late to count as a double press."""
    page.wait_for_selector("main:not([aria-busy=true])")
    page.wait_for_timeout(400)
    for key in keys:
        page.keyboard.press(key)
        page.wait_for_timeout(gap)
