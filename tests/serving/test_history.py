"""The history that the server looks up by `user_id`."""

import datetime as dt
from contextlib import closing

import pandas as pd
import pytest
import sqlalchemy as sa

from askahead.database import activity
from askahead.database.connection import Database
from askahead.database.keys import Keys
from askahead.ingest.ingest import ingest
from askahead.night.pruning import prune_log
from askahead.registry.promotion import promote
from askahead.tasks.suggest.history import histories
from testkit.history import EVENTS, at, looked_up, remember
from testkit.label_faults import in_table, overwritten
from testkit.server import add_version, post, query_for, records
from testkit.shop import command, day
from testkit.traffic import FEEDBACK, SUGGEST, labelled, logged_rows

A, B, C = "order_help", "refund_help", "coupon_problem"
NOON = at(day(8), 12)


def export(shop, table, *rows, number=7, **columns):
    names = ["user_id", "timestamp", {"requests": "intent", "events": "event"}[table]]
    frame = pd.DataFrame(rows, columns=names).assign(**columns)
    frame.to_csv(shop.log(number, table).with_suffix(".csv"), index=False)


def timed(*events):
    return [{"name": name, "timestamp": time} for time, name in events]


def test_an_id_gets_the_answer_that_the_whole_history_gets(live_shop, serve):
    client = serve(live_shop)
    requests, events = (
        records(pd.concat(pd.read_parquet(live_shop.log(n, table)) for n in range(7)))
        for table in ("requests", "events")
    )
    for request in requests[-5:]:
        whole = query_for(request | {"timestamp": NOON}, events, requests)

        def answer(*left_out, whole=whole, **keys):
            body = {key: value for key, value in whole.items() if key not in left_out}
            return post(client, SUGGEST, **body | keys)["intents"]

        assert answer("events", "past_intents") == answer("events") == answer()
        assert answer("past_intents", events=[]) == answer(events=[]) != answer()
        assert answer("events", past_intents=[]) == answer(past_intents=[]) != answer()


def test_what_one_server_hears_another_uses_and_a_night_counts_it_once(live_shop, serve, database):
    one, other = (serve(live_shop.configure(serving={"database": database})) for _ in range(2))
    events = timed((at(day(7), 9), "view"), (at(day(7), 9), "view"), (at(day(8), 9), "pay"))
    for _ in range(2):
        assert post(one, EVENTS, user_id="u", events=events) == {"events": 3}
    labelled(one, SUGGEST, A, user_id="u", timestamp=at(day(7), 10))
    late = post(one, SUGGEST, user_id="u", timestamp=at(day(7), 15))
    labelled(one, SUGGEST, "a typo", user_id="u", timestamp=at(day(7), 20))
    labelled(one, SUGGEST, B, conversation_id="u", timestamp=at(day(7), 21))
    labelled(one, SUGGEST, C, user_id="u", timestamp=at(day(8), 10))

    def history():
        return looked_up(live_shop, other, user_id="u", timestamp=NOON)

    assert history() == (["view", "view", "pay"], [A, C])
    remember(live_shop, 7, other)  # with no export of that day
    assert history() == (["view", "view", "pay"], [A, C])
    post(one, FEEDBACK, request_id=late["request_id"], intent=B)
    assert history() == (["view", "view", "pay"], [A, B, C])
    export(live_shop, "requests", ("u", at(day(7), 10, 3), A), ("u", at(day(7), 23), A))
    export(live_shop, "events", ("u", at(day(7), 9, 1), "view"), ("u", at(day(7), 22), "login"))
    remember(live_shop, 7, other)
    assert history() == (["view", "view", "login", "pay"], [A, B, A, C])
    post(one, FEEDBACK, request_id=late["request_id"], intent=C, source="agent")
    assert history()[1] == [A, C, A, C]


@pytest.mark.parametrize(
    ("logged", "exported"), [((7, 23, 58), (8, 0, 2)), ((8, 0, 2), (7, 23, 58)), ((7, 9), (7, 9))]
)
@pytest.mark.parametrize("before_the_night", [True, False])
def test_a_request_in_both_counts_once(live_shop, serve, logged, exported, before_the_night):
    client = serve(live_shop)
    export(live_shop, "requests", ("u", at(day(exported[0]), *exported[1:]), A))
    body = {"user_id": "u", "timestamp": at(day(logged[0]), *logged[1:])}
    if before_the_night or logged[0] == 8:  # which is before any night could run
        labelled(client, SUGGEST, A, **body)
        remember(live_shop, 7, client)
    else:
        remember(live_shop, 7, client)
        labelled(client, SUGGEST, A, **body)
    assert looked_up(live_shop, client, user_id="u", timestamp=NOON)[1] == [A]


@pytest.mark.parametrize(("in_export", "winner"), [("agent", A), ("click", B)])
def test_late_feedback_replaces_only_a_weaker_label(live_shop, serve, in_export, winner):
    client = serve(live_shop)
    reply = post(client, SUGGEST, user_id="u", timestamp=at(day(7), 9))
    export(live_shop, "requests", ("u", at(day(7), 9, 1), A), label_source=in_export)
    remember(live_shop, 7, client)
    post(client, FEEDBACK, request_id=reply["request_id"], intent=B, source="agent")
    assert looked_up(live_shop, client, user_id="u", timestamp=NOON)[1] == [winner]


def test_a_long_history_is_cut_to_its_newest_items(live_shop, serve):
    client = serve(live_shop)
    events = [(at(day(7), 9, minute), f"e{minute}") for minute in range(40)]
    post(client, EVENTS, user_id="u", events=timed(*events[:20], *events[21:]))
    remember(live_shop, 7, client)
    post(client, EVENTS, user_id="u", events=timed(events[20], (at(day(8), 9), "today")))
    newest = [name for _, name in events[-29:]]
    assert looked_up(live_shop, client, user_id="u", timestamp=NOON)[0] == [*newest, "today"]


def test_events_with_no_time_are_the_past_of_the_next_request_and_are_masked(live_shop, serve):
    client = serve(live_shop)
    ahead = (dt.datetime.now(dt.UTC) + dt.timedelta(minutes=5)).isoformat()
    post(client, EVENTS, user_id=7, events=["a", {"name": "mail jo@example.com"}])
    post(client, EVENTS, user_id="7.0", events=timed((ahead, "by a fast clock")))
    events, _ = looked_up(live_shop, client, user_id="7")
    assert events == [
        "a",
        live_shop.task.spec.masker.text("mail jo@example.com"),
        "by a fast clock",
    ]
    assert "jo@" not in events[1]


@pytest.mark.parametrize(
    ("body", "status", "field"),
    [
        ({"events": ["a"]}, 422, "user_id"),
        ({"user_id": "u", "events": ["a"] * 5_001}, 422, "events"),
        ({"user_id": "u", "events": timed(("2999-01-01", "a"))}, 422, "events.0.timestamp"),
        ({"user_id": "u", "events": ["a"], "model": "other"}, 404, "model"),
    ],
)
def test_bad_events_are_refused_by_name(live_shop, serve, body, status, field):
    response = serve(live_shop).post(EVENTS, json=body)
    assert (response.status_code, response.json()["error"].split(":")[0]) == (status, field)


def test_a_shops_key_reads_only_its_own_shops_history(live_shop, serve, database):
    with closing(Database(database)) as opened:
        keys = {
            shop: {"Authorization": f"Bearer {Keys(opened).add(shop)}"} for shop in ("a", "b", None)
        }
    client = serve(live_shop.configure(serving={"database": database}))
    client.headers.update(keys[None])
    rows = [
        ("u", at(day(7), hour), name) for hour, name in [(1, "of a"), (2, "of b"), (3, "of any")]
    ]
    export(live_shop, "events", *rows, shop_id=["a", "b", None])
    export(live_shop, "requests", ("u", at(day(7), 5, 1), A))  # with no shop
    for shop, hour, intent in [("a", 5, A), ("b", 8, B), (None, 11, C)]:
        post(
            client, EVENTS, keys[shop], user_id="u", events=timed((at(day(7), hour), f"to {shop}"))
        )
        labelled(
            client, SUGGEST, intent, headers=keys[shop], user_id="u", timestamp=at(day(7), hour)
        )
    remember(live_shop, 7, client)

    def history(key, **body):
        return looked_up(live_shop, client, keys[key], user_id="u", timestamp=NOON, **body)

    assert history("a") == (["of a", "to a"], [A])
    assert history("b") == (["of b", "to b"], [B])
    assert history(None) == (["of any", "to None"], [A, C])
    assert history(None, shop_id="b") == (["of b", "of any", "to b"], [B])
    body = {"user_id": "u", "shop_id": "b"}
    assert client.post(SUGGEST, json=body, headers=keys["a"]).status_code == 403
    assert client.post(EVENTS, json=body | {"events": ["x"]}, headers=keys["a"]).status_code == 403


def test_a_row_with_no_shop_is_not_given_to_a_shop_for_being_near_in_time(live_shop, serve):
    with closing(Database(live_shop.task.spec.database)) as opened:
        key = {"Authorization": f"Bearer {Keys(opened).add('a')}"}
    client, nine = serve(live_shop), at(day(7), 9)
    client.headers.update(key)
    users = ["unlabelled", "disagrees", "agrees", "same id"]
    export(live_shop, "requests", *[(u, at(day(7), 9, 20), A) for u in users], request_id=users)
    export(live_shop, "events", ("unlabelled", at(day(7), 9, 20), "of another shop"))
    post(client, EVENTS, user_id="unlabelled", events=timed((nine, "of a")))
    post(client, SUGGEST, user_id="unlabelled", timestamp=nine)
    labelled(client, SUGGEST, B, user_id="disagrees", timestamp=nine)
    labelled(client, SUGGEST, A, user_id="agrees", timestamp=nine)
    post(client, SUGGEST, user_id="same id", timestamp=nine, request_id="same id")
    remember(live_shop, 7, client)
    found = [looked_up(live_shop, client, user_id=user, timestamp=NOON) for user in users]
    assert found == [(["of a"], []), ([], [B]), ([], [A]), ([], [A])]


def test_a_retry_gets_the_history_of_its_first_try_and_so_does_the_night(live_shop, serve):
    client = serve(live_shop)
    labelled(client, SUGGEST, A, user_id="u")
    post(client, EVENTS, user_id="u", events=["view"])
    first = labelled(client, SUGGEST, B, user_id="u", request_id="r")
    post(client, EVENTS, user_id="u", events=timed((at(day(7), 9), "told late")))
    assert post(client, SUGGEST, user_id="u", request_id="r") == first
    other_body = {"user_id": "u", "request_id": "r", "events": []}
    assert client.post(SUGGEST, json=other_body).status_code == 409
    snapshot, rows = logged_rows(live_shop, dt.datetime.now(dt.UTC).date())
    events, intents, _ = histories(snapshot.examples, rows, snapshot)
    assert [events.items[slice(*span)].tolist() for span in events.spans] == [[], ["view"]]
    assert [intents.items[slice(*span)].tolist() for span in intents.spans] == [[], [A]]


def test_posted_events_and_old_feedback_are_the_past_of_exported_rows(live_shop, serve):
    client = serve(live_shop.configure(training={"window_days": 14}, drift={"reference_days": 7}))
    labelled(client, SUGGEST, B, user_id="u", timestamp=at(day(-60), 9))
    post(client, EVENTS, user_id="u", events=timed((at(day(7), 8), "a"), (at(day(7), 10), "b")))
    post(client, SUGGEST, user_id="u", timestamp=at(day(7), 9))
    export(live_shop, "requests", ("u", at(day(7), 9, 1), A))
    snapshot = ingest(live_shop.task, day(7), live_shop.folder / "snapshot")
    found = histories(snapshot.examples, snapshot.recent(1), snapshot)[:2]
    assert [each.items[slice(*each.spans[0])].tolist() for each in found] == [["a"], [B]]


def test_without_the_database_the_memory_answers(live_shop, serve, database):
    client = serve(live_shop.configure(serving={"database": database}))
    body = {"user_id": live_shop.rows(6)["user_id"][0], "timestamp": NOON}
    before = post(client, SUGGEST, **body)["intents"]
    with closing(Database(database)) as opened, opened.transaction() as connection:
        for table in ("posted_events", "requests", "keys"):
            connection.execute(sa.text(f"DROP TABLE {table}"))
    assert post(client, SUGGEST, **body)["intents"] == before
    assert post(client, SUGGEST, **body, request_id="r")["intents"] == before
    assert 'askahead_partial_histories_total{model="shop"} 2.0' in client.get("/metrics").text
    assert client.post(EVENTS, json={"user_id": "u", "events": ["a"]}).status_code == 503


def test_a_server_with_keys_stays_closed_without_the_database(live_shop, serve):
    with closing(Database(live_shop.task.spec.database)) as opened:
        Keys(opened).add("a")
        client = serve(live_shop)
        with opened.transaction() as connection:
            connection.execute(sa.text("DROP TABLE keys"))
    assert client.post(SUGGEST, json={"user_id": "u"}).status_code == 401


def test_no_label_of_a_day_that_is_set_aside_is_anyones_past(live_shop, serve):
    client = serve(live_shop)
    live_shop.log_days([7], edit=in_table(overwritten(1, A)))
    for number, intent, source in [
        (5, A, "agent"),
        (6, B, "agent"),
        (7, A, "agent"),
        (8, A, "agent"),
    ]:
        labelled(client, SUGGEST, intent, source, user_id="u", timestamp=at(day(number), 9))
    late = [post(client, SUGGEST, user_id="u", timestamp=at(day(7), hour)) for hour in (12, 15)]
    for number in (5, 8):
        command("exclude", live_shop.spec_path, "--from", day(number), "--reason", "a bug")
    remember(live_shop, 7, client)
    for reply, (intent, source) in zip(late, [(A, "agent"), (C, "review")], strict=True):
        post(client, FEEDBACK, request_id=reply["request_id"], intent=intent, source=source)
    assert looked_up(live_shop, client, user_id="u", timestamp=NOON)[1] == [B, C]


def test_old_events_leave_the_database_and_the_memory(live_shop, serve):
    client, now = serve(live_shop.configure(retention={"log_days": 30})), dt.datetime.now(dt.UTC)
    post(client, EVENTS, user_id="u", events=timed((at(day(6), 9), "old")))
    post(client, EVENTS, user_id="u", events=["new"])
    assert looked_up(live_shop, client, user_id="u", timestamp=NOON)[0] == ["old"]
    remember(live_shop, 6, client)
    prune_log(live_shop.task.spec, live_shop.store)
    assert looked_up(live_shop, client, user_id="u", timestamp=NOON)[0] == []
    later = (now + dt.timedelta(hours=1)).isoformat()
    assert looked_up(live_shop, client, user_id="u", timestamp=later)[0] == ["new"]


def test_a_version_from_before_the_memory_is_given_none(live_shop, serve):
    old = add_version(live_shop, "old", uses_memory=False)
    promote(live_shop.store, old, None)
    client, body = serve(live_shop), {"user_id": live_shop.rows(6)["user_id"][0], "timestamp": NOON}
    post(client, EVENTS, user_id=body["user_id"], events=timed((at(day(8), 9), "view")))
    reply = post(client, SUGGEST, **body)
    assert (reply["version"], "memory" in reply) == (old, False)
    assert reply["intents"] == post(client, SUGGEST, **body, events=[], past_intents=[])["intents"]


def test_sqlite_looks_a_user_up_by_index(tmp_path):
    values = dict.fromkeys(("model", "user", "shop", "subject", "first", "last", "most"), 1)
    with closing(Database(str(tmp_path / "db"))) as opened, opened.transaction() as connection:
        for query, index in [(activity._LABELS, "by_subject"), (activity._EVENTS, "by_user")]:
            compiled = query.compile(connection)
            given = tuple(compiled.construct_params(values)[key] for key in compiled.positiontup)
            plan = connection.exec_driver_sql(f"EXPLAIN QUERY PLAN {compiled}", given).all()
            assert index in plan[0].detail
