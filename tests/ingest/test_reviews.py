"""Reviewers' labels in a night's snapshot."""

import datetime as dt
import uuid

import pandas as pd
import pytest

from askahead.common.timeutil import start_of
from askahead.data.period import Period
from askahead.data.trained_rows import TrainedRows
from askahead.database.log import Log
from askahead.drift.reviews import Reviews
from askahead.records.traffic import LoggedRequest
from testkit.review import item, review_of
from testkit.shop import day, frame_of
from testkit.traffic import snapshot_of

NOON = start_of(day(1), dt.UTC) + 43_200 * 10**6
EXAMPLES = "text,intent\nWhere is my mug?,price\nhow much is it,price\nwrap it,\nwrap it,\n"


def review(bot, *given):
    _, labels = review_of(bot.task.spec.database)
    labels.add(action := uuid.uuid4().hex, given, "ana")
    return lambda: labels.undo(action, "ana")


def labels_of(bot, date=None):
    rows = frame_of(snapshot_of(bot, date).examples).sort_values("row_order").fillna({"intent": ""})
    return [*zip(rows["text"], rows["intent"], rows["label_source"] == "review", strict=True)]


def log(bot, request_id, *texts, time=NOON, **feedback):
    query = {"turns": [{"text": text} for text in texts]}
    logged = LoggedRequest(request_id, "v", time, query, "price", ["price"], **feedback)
    Log(review_of(bot.task.spec.database)[0].database, "bot").add(logged)
    context = [("user", text) for text in texts[:-1]]
    return item(texts[-1], context=context, request_id=request_id, time=time)


@pytest.fixture
def listed(bot):
    (bot.folder / "turns" / "examples.csv").write_text(EXAMPLES)
    return bot


def test_an_example_is_overridden_and_an_undone_label_is_gone(listed):
    before = labels_of(listed)
    given = [(item("where is  my mug"), "status"), (item("wrap it"), "gift"), (item("hi"), "UNK")]
    undo = review(listed, *given)
    assert labels_of(listed) == [
        ("Where is my mug?", "status", True),
        ("how much is it", "price", False),
        ("wrap it", "gift", True),
        ("wrap it", "", False),
        ("hi", "UNK", True),
    ]
    undo()
    assert labels_of(listed) == before


def test_the_newest_label_of_a_text_holds(listed):
    review(listed, (item("hi", shop_id="a"), "UNK"))
    review(listed, (item("Hi!", shop_id="b"), "greeting"))
    assert labels_of(listed)[4:] == [("Hi!", "greeting", True)]


def test_a_label_holds_only_after_the_same_turns(bot):
    chats = [
        ("a", "cancel it?", "cancel"),
        ("b", "wrap it?", "cancel"),
        ("c", "wrap it?", "cancel"),
    ]
    rows = [
        (name, role, text, intent)
        for name, question, label in chats
        for role, text, intent in [("agent", question, None), ("user", "yes", label)]
    ]
    columns = ["conversation_id", "role", "text", "intent"]
    pd.DataFrame(rows, columns=columns).to_csv(bot.folder / "turns" / "chats.csv")
    review(bot, (item("Yes.", context=[("agent", "wrap it?")]), "gift"), (item("yes"), "UNK"))
    answers = [intent for text, intent, _ in labels_of(bot) if text == "yes"]
    assert answers == ["cancel", "gift", "gift", "UNK"]


def test_a_click_is_overruled_and_the_label_outlives_the_window(listed):
    turn = log(listed, "r1", "hello", "my mug broke", label="price", label_source="click")
    review(listed, (turn, "warranty"))
    expected = [("hello", "", False), ("my mug broke", "warranty", True)]
    assert labels_of(listed, day(1))[4:] == expected
    assert labels_of(listed, day(250))[4:] == expected
    assert labels_of(listed, day(0))[4:] == []
    assert labels_of(listed.rule("exclude", 1), day(250))[4:] == []


def test_added_turns_of_one_conversation_keep_their_group_once_its_log_is_gone(listed):
    turn = log(listed, "r1", "hello", "my mug broke", conversation_id="c")
    turn.turn.conversation_id = "c"
    review(listed.configure(gate={"slices": ["shop_id"]}), (turn, "warranty"))

    def fingerprints(date):
        table = snapshot_of(listed, date).examples
        return table.fingerprints[table.is_reviewed].tolist()

    assert len(fingerprints(day(1))) == 2
    assert fingerprints(day(1)) == fingerprints(day(250))


def test_naming_an_intent_accepts_the_labels_that_waited_for_it(listed):
    log(listed, "r1", "gift box please", label="gift", label_source="agent")
    assert ("gift box please", "", False) in labels_of(listed, day(1))
    review(listed, (item("a ribbon please"), "gift"))
    assert ("gift box please", "gift", False) in labels_of(listed, day(1))


def test_picked_turns_reach_no_drift_signal_but_count_for_a_retrain(listed):
    turn = log(listed, "r1", "my mug broke")
    table = snapshot_of(listed, day(1)).examples
    live = TrainedRows.by_group(table, table.labelled.nonzero()[0])
    review(listed, (turn, "warranty"), (item("what a price"), "price"))
    snapshot = snapshot_of(listed, day(1))
    period, table = Period.newest(snapshot, 7, live), snapshot.examples
    assert table.column("text", period.rows).tolist() == ["my mug broke"]
    assert not len(period.labelled)
    assert not table.is_reviewed[Period.reference(snapshot, 7).labelled].any()
    assert Reviews.of(table, live, ["price"]) == (("warranty",), 2)


def test_a_label_is_not_lost_with_a_copy_of_its_text_on_an_excluded_day(bot):
    rows = {"text": ["wrap it", "how much"], "intent": "price", "timestamp": [day(1), day(2)]}
    pd.DataFrame(rows).to_csv(bot.folder / "turns" / "dated.csv", index=False)
    review(bot.rule("exclude", 1), (item("wrap it"), "gift"))
    assert labels_of(bot) == [("how much", "price", False), ("wrap it", "gift", True)]
