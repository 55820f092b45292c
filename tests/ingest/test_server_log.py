"""What both the server's log and an export have counts once, and under the right label."""

import datetime as dt

import numpy as np
import pandas as pd
import pytest

from askahead.database.connection import Database
from askahead.database.keys import Keys
from askahead.ingest.ingest import ingest
from askahead.tasks.interpret.inputs.tables import chats_around
from askahead.tasks.suggest.history import histories
from testkit.server import post
from testkit.shop import day
from testkit.traffic import (
    CHAT,
    INTERPRET,
    SUGGEST,
    labelled,
    logged_rows,
    problems,
    rows_on,
    snapshot_of,
)

NINE = pd.Timestamp(f"{day(7)}T09:00:00Z")
A, B, C = "order_help", "refund_help", "order_status"


def at(minutes):
    return (NINE + pd.Timedelta(minutes=minutes)).isoformat()


def export(shop, *rows, **more):
    columns = ["request_id", "user_id", "timestamp", "intent"]
    table = pd.DataFrame(rows, columns=columns).assign(**more)
    table.to_csv(shop.folder / "requests" / "today.csv", index=False)


TWINS = {  # the export's and the server's (id, user, minute, intent), and the rows that result
    "a minute before": ([("t", "u", 1, A)], [(None, "u", 0, A)], [A]),
    "most of an hour before": ([("t", "u", 50, A)], [(None, "u", 0, A)], [A]),
    "just after": ([("t", "u", 0, A)], [(None, "u", 0.1, A)], [A]),
    "hours before": ([("t", "u", 200, A)], [(None, "u", 0, A)], [A, A]),
    "another user": ([("t", "u", 1, A)], [(None, "v", 0, A)], [A, A]),
    "two real ones in both": (
        [("s", "u", 1, None), ("t", "u", 2, None)],
        [(None, "u", 0, A), (None, "u", 1, B)],
        [A, B],
    ),
    "two real ones, served only": ([], [(None, "u", 0, A), (None, "u", 1, A)], [A, A]),
    "one of two was filed": ([("t", "u", 2, A)], [(None, "u", 0, A), (None, "u", 1, B)], [A, B]),
    "a shared id, hours apart": ([("t", "u", 600, None)], [("t", "u", 0, A)], [A]),
    "shared ids that differ": (
        [("s", "u", 30, A), ("t", "u", 1, B)],
        [("s", "u", 29, A), ("x", "u", 0, B)],
        [A, B, B],
    ),
    "ids of the client's own": ([("t", "u", 1, A)], [("x", "u", 0, A)], [A]),
    "one id, two users": ([("1", "u", 1, None)], [("1", "v", 0, A)], ["", A]),
}


@pytest.mark.parametrize(("exported", "served", "expected"), TWINS.values(), ids=TWINS)
def test_a_request_counts_once(live_shop, serve, exported, served, expected):
    client = serve(live_shop)
    export(live_shop, *((id_, user, at(minute), label) for id_, user, minute, label in exported))
    for id_, user, minute, label in served:
        labelled(client, SUGGEST, label, request_id=id_, user_id=user, timestamp=at(minute))
    assert list(rows_on(live_shop, day(7))["intent"]) == expected


def test_twins_are_found_in_an_export_with_bare_dates_that_was_delivered_twice(live_shop, serve):
    client = serve(live_shop)
    export(live_shop, ("s", "u", day(7), None), ("t", "v", day(7), B), ("s", "u", day(7), None))
    for user, minute, label in [("u", 0, A), ("v", 500, B), ("u", 300, A)]:
        labelled(client, SUGGEST, label, user_id=user, timestamp=at(minute))
    assert list(rows_on(live_shop, day(7))["intent"]) == [A, B, A]


@pytest.mark.parametrize(
    ("in_export", "own_labels", "in_log", "winner"),
    [
        ("click", "impartial", "agent", [B, "agent"]),
        (None, "clicks", "review", [B, "review"]),
        (None, "impartial", "user", [A, ""]),
        ("agent", "clicks", "user", [A, "agent"]),
    ],
)
def test_an_unbiased_label_wins(live_shop, serve, in_export, own_labels, in_log, winner):
    export(
        live_shop.configure(gate={"own_labels": own_labels}),
        ("t", "u", at(1), A),
        label_source=in_export,
    )
    labelled(serve(live_shop), SUGGEST, B, in_log, user_id="u", timestamp=at(0))
    assert rows_on(live_shop, day(7))[["intent", "label_source"]].to_numpy().tolist() == [winner]


def test_a_served_copy_that_is_not_found_is_still_not_its_tickets_past(live_shop, serve):
    export(live_shop, ("t", "u", at(300), A))
    labelled(serve(live_shop), SUGGEST, A, user_id="u", timestamp=at(0), past_intents=[B])
    snapshot = snapshot_of(live_shop, day(7))
    past = histories(snapshot.examples, snapshot.recent(1), snapshot).intents
    assert [past.items[slice(*span)].tolist() for span in past.spans] == [[B], []]


@pytest.mark.parametrize(
    ("users", "shop_key", "accepted"),
    [("uuu", False, False), ("uv", False, False), ("uvw", False, True), ("uvwxyz", True, False)],
)
def test_a_new_label_waits_for_an_operator_and_three_users(
    live_shop, serve, users, shop_key, accepted
):
    keys, client = Keys(Database(live_shop.task.spec.database)), serve(live_shop)
    headers = {"Authorization": f"Bearer {keys.add('a')}"} if shop_key else None
    for user, label in [*((user, "brand_new") for user in users), ("k", A)]:
        labelled(client, SUGGEST, label, headers=headers, user_id=user, timestamp=at(0))
    assert set(rows_on(live_shop, day(7))["intent"]) == {A, "brand_new" if accepted else ""}
    assert snapshot_of(live_shop, day(7)).info.log.waiting_labels == len(users) * (not accepted)
    export(live_shop, ("t", "someone", at(0), "brand_new"))
    assert set(rows_on(live_shop, day(7))["intent"]) == {A, "brand_new"}


def test_an_intent_of_the_live_model_stays_known_when_no_table_has_it(live_shop, serve):
    labelled(serve(live_shop), SUGGEST, "aged_out", timestamp=at(0))
    table = ingest(
        live_shop.task, day(7), live_shop.folder / "s", live_intents=["aged_out"]
    ).examples
    assert table.column("intent").tolist()[-1] == "aged_out"


def test_one_request_with_thousands_of_features_adds_none(live_shop, serve):
    client = serve(live_shop)
    post(client, SUGGEST, timestamp=at(0), features={f"f{n}": n for n in range(2_000)})
    for _ in range(3):
        post(client, SUGGEST, timestamp=at(0), features={"launch": 1})
    features = snapshot_of(live_shop, day(7)).info.features
    assert ("launch" in features, "f1" in features) == (True, False)


def test_once_the_server_is_the_only_source_a_silent_day_is_a_quiet_one(live_shop, serve):
    client = serve(live_shop)
    for _ in range(12):
        post(client, SUGGEST, timestamp=at(0))
    assert "though rows were due" in problems(live_shop, day(8))[0]  # that was only a trial
    for _ in range(50):
        post(client, SUGGEST, timestamp=at(0))
    assert problems(live_shop, day(9)) == []


def test_feedback_long_after_the_export_gets_a_message_that_counts_both(live_shop, serve):
    client = serve(live_shop)
    for number in range(10):
        labelled(client, SUGGEST, A, user_id=number, timestamp=f"{day(200)}T09:00:00")
    problem = problems(live_shop, None)[0]
    assert "has 0 rows with an intent" in problem
    assert "the server's log has 10" in problem
    assert f"`--date {day(6)}`" in problem


def today():
    return dt.datetime.now(dt.UTC).date()


def chats(bot):
    """Each conversation since the bot's old logs, as the text and the label of each turn."""
    snapshot = snapshot_of(bot, today())
    found = chats_around(snapshot.examples, snapshot.recent(2)).conversations
    return sorted(
        [f"{turn.text}={turn.intent or ''}".rstrip("=") for turn in chat] for chat in found
    )


def export_chats(bot, *conversations, **more):
    rows = [
        {"conversation_id": id_, "shop_id": shop_id, "turn": number, "text": text, "intent": None}
        for shop_id, id_, texts in conversations
        for number, text in enumerate(texts)
    ]
    table = pd.DataFrame(rows).assign(timestamp=pd.Timestamp.now("UTC"), **more)
    table.to_csv(bot.folder / "turns" / "today.csv", index=False)


@pytest.fixture
def recent_bot(live_bot):
    """Its labels are in an undated file, so they are in the window whatever today's date is."""
    live_bot.rows(0)[["text", "intent"]].dropna().to_csv(live_bot.folder / "turns" / "old.csv")
    return live_bot


def test_two_shops_chats_under_one_id_stay_apart_in_an_export(recent_bot):
    export_chats(recent_bot, ("a", 1, ["hi", "price?"]), ("b", 1, ["hi", "cancel"]))
    assert chats(recent_bot) == [["hi", "cancel"], ["hi", "price?"]]
    table = (snapshot := snapshot_of(recent_bot, today())).examples
    assert len(np.unique(table.group_ids[snapshot.recent(2)])) == 2
    assert problems(recent_bot, today()) == []


SERVED, ONCE = ["hi", "price?"], ["hi", "price?=price"]
CHAT_TWINS = {
    "the same id": (("a", 1, SERVED), [ONCE]),
    "another id": (("a", 77, SERVED), [ONCE]),
    "an export with no shops": ((None, 1, ["Hi", "price?"]), [["Hi", "price?=price"]]),
    "the export goes on": (("a", 1, [*SERVED, "bye"]), [[*ONCE, "bye"]]),
    "so it does under another id": (("a", 77, [*SERVED, "bye"]), [[*ONCE, "bye"]]),
    "the export was cut at midnight": (("a", 1, ["hi"]), [ONCE]),
    "the export began before the server": (("a", 1, ["old", "hi", "price?"]), [["old", *ONCE]]),
    "another shop's": (("b", 1, SERVED), [SERVED, ONCE]),
    "the same id and greeting": ((None, 1, ["hi", "cancel"]), [["hi", "cancel"], ONCE]),
}


@pytest.mark.parametrize(("exported", "expected"), CHAT_TWINS.values(), ids=CHAT_TWINS)
def test_a_chat_counts_once(recent_bot, serve, exported, expected):
    client, chat = serve(recent_bot), {"shop_id": "a", "conversation_id": 1}
    post(client, CHAT, **chat, text="hi")
    labelled(client, CHAT, "price", **chat, text="price?")
    export_chats(recent_bot, exported)
    assert chats(recent_bot) == expected


@pytest.mark.parametrize("ids", [{}, {"user_id": "u"}, {"conversation_id": "1"}], ids=str)
def test_a_dialogue_that_is_sent_twice_or_again_in_part_is_there_once(recent_bot, serve, ids):
    client = serve(recent_bot)
    turns = [{"text": "lamp?"}, {"role": "agent", "text": "29"}, {"text": "and blue?"}]
    labelled(client, INTERPRET, "price", turns=turns, **ids)
    labelled(client, INTERPRET, "stock", "user", turns=turns, **ids)
    labelled(client, INTERPRET, "unk", turns=turns[:1], **ids)
    assert chats(recent_bot) == [["lamp?=UNK", "29", "and blue?=price"]]


def test_dialogues_that_begin_alike_are_both_kept(recent_bot, serve):
    client = serve(recent_bot)
    for last in ("price?", "cancel"):
        post(client, INTERPRET, turns=[{"text": "hi"}])
        post(client, INTERPRET, turns=[{"text": "hi"}, {"text": last}])
    post(client, INTERPRET, turns=[{"text": "hi"}], user_id="another")
    assert chats(recent_bot) == [["hi"], ["hi", "cancel"], ["hi", "price?"]]


def test_empty_turns_from_clients_stop_no_night(recent_bot, serve):
    client = serve(recent_bot)
    for number in range(300):
        labelled(client, INTERPRET, "price", turns=[{"text": " "}], user_id=number)
    assert len(logged_rows(recent_bot, today())[1]) == 300
    assert problems(recent_bot, today()) == []


def test_the_gate_can_slice_served_turns_by_their_shop(recent_bot, serve):
    client = serve(recent_bot.configure(gate={"slices": ["shop_id"]}))
    for number, shop_id in enumerate("aab"):
        labelled(client, CHAT, "price", shop_id=shop_id, conversation_id=number, text="hi")
    assert list(rows_on(recent_bot, today())["feature:shop_id"]) == ["a", "a", "b"]
    assert problems(recent_bot, today()) == []


def test_a_request_of_another_shop_is_no_twin(live_shop, serve):
    export(live_shop, ("1", "u", at(1), A), shop_id="a", label_source="click")
    labelled(serve(live_shop), SUGGEST, B, request_id=1, shop_id="b", user_id="u", timestamp=at(0))
    found = rows_on(live_shop, day(7))[["intent", "feature:shop_id"]]
    assert found.to_numpy().tolist() == [[A, "a"], [B, ""]]


def test_a_clients_misspelling_does_not_fail_the_check_of_the_specs_names(live_shop, serve):
    client = serve(live_shop.log_days([7]).configure(features={"ignore": ["customer_name"]}))
    for _ in range(3):
        post(client, SUGGEST, timestamp=at(0), features={"custmer_name": "x"})
    assert problems(live_shop, day(7)) == []


def test_a_phone_is_masked_under_a_name_in_camel_case(live_shop, serve):
    export(live_shop, ("t", "u", at(1), A), customerPhone="4155552671")
    post(serve(live_shop), SUGGEST, timestamp=at(0), features={"customerPhone": 4155552671})
    assert list(rows_on(live_shop, day(7))["feature:customerphone"]) == ["[phone]"] * 2


def test_where_each_copy_of_a_chat_has_turns_of_its_own_no_turn_counts_twice(recent_bot, serve):
    client = serve(recent_bot)
    for text in ("hi", "price?", "thanks"):
        labelled(client, CHAT, "price", shop_id="a", conversation_id=1, text=text)
    export_chats(recent_bot, ("a", 1, ["old", "hi", "price?"]))
    assert chats(recent_bot) == [["old", "hi=price", "price?=price"], ["thanks=price"]]


def test_chats_match_in_time_whether_or_not_the_bot_names_their_user(recent_bot, serve):
    client = serve(recent_bot)
    for text, user in [("one", None), ("two", "u"), ("three", "another")]:
        post(client, INTERPRET, turns=[{"text": text}], user_id=user)
    export_chats(
        recent_bot, *(("a", text, [text]) for text in ("one", "two", "three")), user_id="u"
    )
    assert chats(recent_bot) == [["one"], ["three"], ["three"], ["two"]]


def test_labels_find_their_turns_when_the_bot_sends_only_the_last_two(recent_bot, serve):
    client, texts = serve(recent_bot), ["return it?", "yes", "and my parcel?", "yes"]
    labels = ["return_item"] * 2 + ["order_status"] * 2
    for end, label in enumerate(labels, start=1):
        turns = [{"text": text} for text in texts[max(0, end - 2) : end]]
        labelled(client, INTERPRET, label, conversation_id=1, turns=turns)
    export_chats(recent_bot, (None, 1, texts))
    assert chats(recent_bot) == [list(map("{}={}".format, texts, labels))]


def test_a_conversation_id_that_is_used_again_gives_nobody_anothers_words(recent_bot, serve):
    client = serve(recent_bot)
    post(client, INTERPRET, conversation_id=1, user_id="a", turns=[{"text": "hi"}])
    post(client, INTERPRET, conversation_id=1, user_id="b", turns=[{"text": "hi"}, {"text": "x"}])
    found = rows_on(recent_bot, today())[["user_id", "text"]]
    assert found.to_numpy().tolist() == [["a", "hi"], ["b", "hi"], ["b", "x"]]
