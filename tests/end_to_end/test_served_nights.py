"""Whole nights of a bot that calls the server."""

import pandas as pd
import pytest

from testkit.server import post, query_for, records
from testkit.shop import SALE, day
from testkit.traffic import FEEDBACK, SUGGEST, problems

pytestmark = pytest.mark.slow


def serve_day(shop, client, number, rows, source, relabel=lambda intent: intent):
    """The bot sends each user's history. Users click what is shown, or an agent labels it all."""
    requests, events = map(records, shop._bot.day(day(number), rows, SALE))
    past = records(pd.concat(map(shop.rows, range(7))))
    for row in requests:
        reply, intent = (
            post(client, SUGGEST, **query_for(row, events, past)),
            relabel(row["intent"]),
        )
        if source or intent in [each["intent"] for each in reply["intents"]]:
            post(client, FEEDBACK, request_id=reply["request_id"], intent=intent, source=source)


@pytest.mark.parametrize("source", [None, "agent"])
def test_with_the_server_as_the_only_source_nothing_drifts(live_shop, serve, source):
    serve_day(live_shop, serve(live_shop), 7, 400, source)
    assert [live_shop.night(number).decision.rule for number in (7, 8)] == ["quiet", "quiet"]


def test_an_intent_that_only_users_have_named_is_drift(live_shop, serve):
    def relabel(intent):
        return "gift_card" if intent == "order_status" else intent

    serve_day(live_shop, serve(live_shop), 7, 140, "user", relabel)
    assert "(new intents)" in live_shop.night(7).drifted


def with_copies(requests):
    """As when someone joins the bot's own log to the tickets."""
    earlier = requests["timestamp"] - pd.Timedelta(minutes=1)
    copies = requests.assign(timestamp=earlier, request_id="copy " + requests["request_id"])
    return pd.concat([requests, copies])


def test_an_export_in_which_each_request_is_its_own_past_is_stopped(live_shop):
    live_shop.log_days([7], edit=with_copies)
    assert "the intent just before a request all but determines" in problems(live_shop, day(7))[0]
    assert not problems(live_shop.configure(features={"not_leaks": ["(last intent)"]}), day(7))


def test_an_event_that_records_the_request_itself_is_stopped(live_shop):
    requests = live_shop.log_days([7]).rows(7)
    filed = requests["timestamp"] - pd.Timedelta(seconds=1)
    events = requests[["user_id"]].assign(timestamp=filed, event="filed " + requests["intent"])
    events.to_parquet(live_shop.log(7, "events"))
    assert "the event just before a request all but determines" in problems(live_shop, day(7))[0]


def test_a_leak_that_no_single_input_shows_is_stopped_by_the_gate(live_shop):
    def halves(requests):
        return requests.assign(**requests["intent"].str.extract("(?P<topic>.*)_(?P<wish>.*)"))

    record = live_shop.log_days(range(8), edit=halves).night(7)
    assert (record.outcome, "too good to be true" in record.explanation) == ("rejected", True)
