"""Requests to the server, and the rows that a night makes of them."""

import numpy as np

from askahead.ingest.ingest import ingest
from askahead.validation.suite import validate
from testkit.server import post
from testkit.shop import frame_of

SUGGEST, INTERPRET = "/v1/models/shop/suggest", "/v1/models/bot/interpret"
CHAT, FEEDBACK = "/v1/chat", "/v1/feedback"


def labelled(client, route, intent, source="agent", headers=None, **body):
    """Sends a request, and then feedback on it."""
    reply = post(client, route, headers, **body)
    feedback = {"request_id": reply["request_id"], "intent": intent, "source": source}
    post(client, FEEDBACK, headers, shop_id=body.get("shop_id"), **feedback)
    return reply


def snapshot_of(shop, date=None):
    return ingest(shop.task, date, shop.folder / "snapshot")


def logged_rows(shop, date=None):
    snapshot = snapshot_of(shop, date)
    return snapshot, np.flatnonzero(snapshot.examples.is_logged)


def rows_on(shop, date):
    """The day's rows, in the order of the files and then of the log. An empty cell is ""."""
    rows = frame_of(snapshot_of(shop, date).examples).sort_values("row_order")
    return rows[rows["day"] == date].astype(object).fillna("")


def problems(shop, date):
    checks = validate(shop.task, snapshot_of(shop, date)).checks
    return [check.problem for check in checks if check.problem]
