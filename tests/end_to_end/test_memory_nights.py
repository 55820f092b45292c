"""A bot that sends only an id and features gets what `predict` gives, night after night."""

import pandas as pd
import pytest

from askahead.api.prediction import predict
from testkit.history import EVENTS, at, await_memory
from testkit.images import as_in_images
from testkit.label_faults import in_table, overwritten
from testkit.server import post, query_for, records, serving_process
from testkit.shop import command, day
from testkit.traffic import FEEDBACK, SUGGEST, labelled


def predicted(shop, requests):
    requests.to_parquet(file := shop.folder / "asked.parquet")
    return predict(shop.task, str(file), 3).to_pylist()


def assert_same(reply, row):
    assert [each["intent"] for each in reply["intents"]] == [row[f"intent_{n}"] for n in (1, 2, 3)]
    scores = [row[f"score_{n}"] for n in (1, 2, 3)]
    assert [each["score"] for each in reply["intents"]] == pytest.approx(scores, abs=1e-4)


def live_through(shop, client, number, users=25):
    """Play some users' day to the server, and compare with `predict`. Return the day's export."""
    export = {t: pd.read_parquet(shop.log(number, t)) for t in ("requests", "events")}
    chosen = export["requests"]["user_id"].value_counts().index[:users]
    requests, events = (rows[rows["user_id"].isin(chosen)] for rows in export.values())
    for table in export:
        shop.log(number, table).unlink()
    replies = []
    for row in sorted(records(requests) + records(events), key=lambda row: row["timestamp"]):
        if "event" in row:
            event = {"name": row["event"], "timestamp": row["timestamp"]}
            post(client, EVENTS, user_id=row["user_id"], events=[event])
            continue
        body = {key: value for key, value in query_for(row).items() if value != []}
        replies.append(post(client, SUGGEST, top_k=3, **body))
        feedback = {"intent": row["intent"], "source": "agent"}
        post(client, FEEDBACK, request_id=replies[-1]["request_id"], **feedback)
    in_order = requests.sort_values("timestamp", kind="stable")
    for reply, row in zip(replies, predicted(shop, in_order), strict=True):
        assert_same(reply, row)
    return export


def deliver(shop, number, export):
    for table, rows in export.items():
        rows.to_parquet(shop.log(number, table))


@pytest.mark.slow
def test_the_server_agrees_with_predict_through_late_exports_and_mistakes(live_shop):
    shop = live_shop.log_days([7])
    with serving_process(shop, env=as_in_images(IMAGE="server")) as (_, client):

        def night(number, **options):
            record = shop.night(number, **options)
            assert record.outcome != "failed", record.explanation
            await_memory(shop, client)
            shop.log_days([number + 1])
            return record

        deliver(shop, 7, live_through(shop, client, 7))
        night(7)
        late = live_through(shop, client, 8)
        night(8)  # on the log alone
        bad = live_through(shop, client, 9)
        deliver(shop, 8, late)
        deliver(shop, 9, bad | {"requests": in_table(overwritten(1, "other"))(bad["requests"])})
        assert night(9).labels.suspect_days == [day(9)]
        deliver(shop, 10, live_through(shop, client, 10))
        command("exclude", shop.spec_path, "--from", day(7), "--reason", "a bug")
        night(10, force=True)
        command("forget", shop.spec_path, "--user", shop.rows(11)["user_id"].mode()[0])
        await_memory(shop, client)
        live_through(shop, client, 11)


@pytest.mark.parametrize("by", ["request_id", "intent"])
def test_a_row_that_was_served_a_moment_earlier_is_not_its_own_past(live_shop, serve, by):
    rows = pd.DataFrame({"user_id": "u", "timestamp": [at(day(7), 9, 2), at(day(7), 15)]})
    rows[by] = {"request_id": ["r", "s"], "intent": ["refund_help", "order_help"]}[by]
    before = predicted(live_shop, rows)
    body = {"user_id": "u", "request_id": "r", "timestamp": at(day(7), 9)}
    labelled(serve(live_shop), SUGGEST, "refund_help", **body)
    first, later = predicted(live_shop, rows)
    assert first == before[0]
    assert later != before[1]
