"""What the log counts as a right answer in a canary."""

from contextlib import closing

import pytest

from askahead.database.connection import Database
from askahead.database.log import Log
from askahead.database.tables import requests


@pytest.mark.parametrize(
    ("label", "source", "right"),
    [("price", "click", 1), ("stock", "click", 0), ("price", "agent", 0), ("UNK", "agent", 1)],
)
def test_a_refusal_is_judged_by_its_best_intent_where_a_user_chose(database, label, source, right):
    row = {"request_id": "1", "model": "bot", "version": "v", "time": 0, "query": {}}
    row |= {"answer": "UNK", "shown": ["UNK", "price", "stock"], "experiment": "e", "subject": "s"}
    feedback = {"label": label, "label_source": source, "trial": False}
    with closing(Database(database)) as opened:
        with opened.transaction() as connection:
            connection.execute(requests.insert(), row | feedback)
        (totals,) = Log(opened, "bot").outcomes("e")["v"]
    assert (totals.labelled, totals.right) == (1, right)
