"""Running a canary, and deciding how it ends."""

import datetime as dt
import json
import threading
from unittest import mock

import numpy as np
import pytest

from askahead.records.traffic import UserTotals
from askahead.registry import promotion
from askahead.registry.ab_test import Lead, compare_arms
from askahead.registry.canary import conclusion, resolve_canary
from testkit.server import add_version, eventually, post, query_for, records, scramble
from testkit.shop import SALE, askahead, command, day
from testkit.simulated_canary import daily_looks

SUGGEST = "/v1/models/shop/suggest"


def test_a_canary_keeps_its_users_and_is_withdrawn_when_clearly_worse(
    live_shop, serve, monkeypatch
):
    # Left to itself, the server may withdraw it for its clicks before 30 users have rated it.
    traffic_is_over = threading.Event()
    monkeypatch.setattr(
        "askahead.serving.app.resolve_canary",
        lambda *arguments: resolve_canary(*arguments) if traffic_is_over.is_set() else None,
    )
    client, live = serve(live_shop), live_shop.store.live().version
    askahead(
        "canary",
        "start",
        live_shop.spec_path,
        add_version(live_shop, "worse", scramble),
        "--share=0.3",
    )
    eventually(
        lambda: any(post(client, SUGGEST, user_id=n)["version"] == "worse" for n in range(30))
    )
    first, again = (
        [post(client, SUGGEST, user_id=n)["version"] for n in range(25)] for _ in range(2)
    )
    assert first == again
    assert {post(client, SUGGEST)["version"] for _ in range(20)} == {live}
    for row in records(live_shop._bot.day(day(7), 400, SALE)[0]):
        reply = post(client, SUGGEST, **query_for(row))
        clicked = row["intent"] in [each["intent"] for each in reply["intents"]]
        feedback = {"satisfied": clicked, "intent": row["intent"] if clicked else None}
        post(client, "/v1/feedback", request_id=reply["request_id"], **feedback)
    traffic_is_over.set()
    eventually(lambda: not live_shop.store.pointer().canary)
    pointer = live_shop.store.pointer()
    assert (pointer.version, pointer.audit[-1].action) == (live, "withdraw")
    eventually(lambda: b"It has ended" in live_shop.store.storage.read("reports/release.html"))
    report = json.loads(askahead("canary", "report", live_shop.spec_path, "--json").stdout)
    assert (report["running"], report["candidate"]) == (False, "worse")
    assert report["metrics"]["satisfaction"]["high"] < 0 < report["metrics"]["accuracy"]["live"]


def test_the_night_ends_a_canary_that_has_run_its_time(live_shop):
    promotion.start_canary(live_shop.store, add_version(live_shop, "untried"), 0.1, None)
    assert live_shop.night(6).steps[0].summary == "still running"
    pages, storage = [], live_shop.store.storage
    before = {"ingest": lambda *_: pages.append(storage.read("reports/release.html"))}
    record = live_shop.configure(release={"canary_days": 1e-9}).night(6, before=before)
    assert b"It has ended" in pages[0]  # and not only when the night is over
    assert "not shown to be as good" in record.steps[0].summary
    assert live_shop.store.pointer().canary is None


@pytest.mark.parametrize(("excluded", "action"), [(2, "withdraw"), (30, "promote")])
def test_a_winning_canary_stays_out_if_it_learned_an_excluded_day(live_shop, excluded, action):
    *_, look = daily_looks(0, np.random.default_rng(0), days=14, share=0.5)
    promotion.start_canary(live_shop.store, add_version(live_shop, "equal"), 0.1, None)
    spec = live_shop.configure(release={"canary_days": 1e-9}).rule("exclude", excluded).task.spec
    with mock.patch("askahead.registry.canary.measure", return_value=look):
        assert resolve_canary(spec, "click_through", live_shop.store, None).action == action


def test_an_equal_candidate_goes_live_only_when_its_time_is_up(live_shop):
    *_, look = daily_looks(0, np.random.default_rng(0), days=14, share=0.5)
    assert conclusion(live_shop.task.spec, "click_through", look, dt.timedelta(13)) is None
    assert conclusion(live_shop.task.spec, "click_through", look, dt.timedelta(14))[0] == "promote"
    look.metrics["satisfaction"] = Lead(live=0.9, candidate=0.5)
    assert conclusion(live_shop.task.spec, "click_through", look, dt.timedelta(14))[0] == "withdraw"


@pytest.mark.parametrize("waiting", [0, 100, 10_000])
def test_feedback_that_is_still_to_come_does_not_tell_equal_arms_apart(shop, waiting):
    """Such a request counts as not clicked, but it does so in both arms."""

    def arm(scale):
        clicked = UserTotals(1, 1, 1, 1, 1, 1, how_many=400 * scale)
        return [clicked, UserTotals(1, 0, 0, 0, 0, 0, how_many=(100 + waiting) * scale)]

    look = compare_arms(live=arm(9), candidate=arm(1))
    assert look.metrics["click_through"].low < 0 < look.metrics["click_through"].high
    assert conclusion(shop.task.spec, "click_through", look, dt.timedelta(1)) is None


def test_a_canary_that_got_no_feedback_at_all_is_not_promoted(shop):
    live, candidate = ([UserTotals(1, 0, 0, 0, 0, 0, how_many=n)] for n in (4_500, 500))
    look = compare_arms(live, candidate)
    assert conclusion(shop.task.spec, "click_through", look, dt.timedelta(14))[0] == "withdraw"


def test_a_new_share_keeps_the_users_and_starts_the_figures_anew(live_shop, serve):
    client, rival = serve(live_shop, seeded_arms=False), add_version(live_shop, "rival")

    def users_of_rival():
        return {n for n in range(40) if post(client, SUGGEST, user_id=n)["version"] == rival}

    def requests_counted():
        report = json.loads(command("canary", "report", live_shop.spec_path, "--json").stdout)
        return sum(report["requests"].values())

    promotion.start_canary(live_shop.store, rival, 0.3, None)
    eventually(users_of_rival)
    before = users_of_rival()
    promotion.start_canary(live_shop.store, rival, 0.3, None)
    assert requests_counted() >= 40
    promotion.start_canary(live_shop.store, rival, 0.8, None)
    assert requests_counted() == 0
    eventually(lambda: users_of_rival() > before)
    assert requests_counted() > 0
