"""`gate.must_pass` over whole nights. test_example_memory.py has more for `interpret`."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from askahead.demo.bot import INTENTS
from askahead.registry.memories import Memories
from askahead.registry.runs import Runs
from askahead.runners.result import NightResult
from testkit.server import post
from testkit.shop import command
from testkit.traffic import SUGGEST

pytestmark = pytest.mark.slow

NOON = "2026-03-10T12:00:00Z"
REQUESTS = [
    {"tier": tier, "region": region, "channel": "app", "last_order": "late"}
    for tier in ("basic", "plus")
    for region in ("north", "south", "east")
]
SURE = {"sale": "enrolled", "intent": "coupon_problem"}


def pin(shop, *cases):
    pd.DataFrame(cases).to_csv(shop.folder / "requests" / "pinned.csv", index=False)
    return shop.configure(gate={"must_pass": "requests/pinned.csv"})


def suggested(client):
    """The six suggestions for each of `REQUESTS`."""
    replies = (post(client, SUGGEST, timestamp=NOON, features=each) for each in REQUESTS)
    return [[each["intent"] for each in reply["intents"]] for reply in replies]


def test_a_first_model_is_held_to_the_cases_and_the_verdict_lists_each_failure(shop):
    rarest = pd.concat(map(shop.rows, range(7)))["intent"].value_counts().index[-1]
    hopeless = [{"sale": "enrolled", "intent": rarest, "region": f"r{n}"} for n in range(12)]
    private = {"user_id": "ann", "tier": "ann's own tier", "intent": "speak to a human"}
    record = pin(shop, SURE, *hopeless, private).night(6)
    assert (record.outcome, record.data.tables["requests"]) == ("rejected", 3_500)
    assert "The candidate gets 13 pinned cases wrong." in record.sentences()
    assert "no candidate can pass until your data has 'speak to a human'" in record.warning
    failed = NightResult.of(record, Runs(shop.store)).public()["failed_cases"]
    assert [each["number"] for each in failed] == list(range(2, 15))
    assert (failed[0]["rank"] > 6, failed[-1]["rank"]) == (True, None)
    assert command("gate", shop.spec_path, "latest").stdout.count("| pinned.csv, row") == 13

    assert command("forget", shop.spec_path, "--user", "ann").exit_code == 0
    stored = filter(Path.is_file, (shop.folder / "store").rglob("*"))
    assert [path for path in stored if b"own tier" in path.read_bytes()] == []
    assert len(Runs(shop.store).load(record.run_id).verdict.pinned.failures) == 13


def test_a_case_that_the_live_model_fails_causes_no_retrain_and_freezes_no_memory(live_shop):
    shop, before = live_shop.log_days([7]), Memories(live_shop.store).current().name
    record = pin(shop, SURE, SURE | {"intent": "speak to a human"}).night(7)
    assert (record.outcome, record.memory != before) == ("skipped", True)
    assert "was serving, and got 1 pinned case wrong. Row 2 of pinned.csv" in record.warning


def test_a_candidate_that_only_clicks_can_judge_reaches_no_canary_with_a_failed_case(live_shop):
    shop = pin(live_shop.log_days([7]), SURE, SURE | {"intent": "refund_limit"})
    gate = {"must_pass": "requests/pinned.csv", "own_labels": "clicks"}
    record = shop.configure(gate=gate).night(7, force=True)
    assert (record.decision.needs_canary, record.outcome) == (True, "rejected")
    assert [case.number for case in record.verdict.pinned.failures] == [2]
    assert shop.store.pointer().canary is None


def test_a_turn_is_judged_in_its_context(live_bot):
    chats = [
        (chat, role, text, intent)
        for chat, first, reply, last in (
            ("a", "is the red lamp in stock", "We have a few in the warehouse.", "stock"),
            ("b", "how much is the red lamp", "That one costs 29 euros.", "price"),
            ("c", "how much is the red lamp", "That one costs 29 euros.", "stock"),
        )
        for role, text, intent in (
            ("user", first, None),
            ("agent", reply, None),
            ("user", "and the blue one?", last),
        )
    ]
    columns = ["conversation_id", "role", "text", "intent"]
    pd.DataFrame(chats, columns=columns).to_csv(live_bot.folder / "pins.csv", index=False)
    warning = live_bot.configure(gate={"must_pass": "pins.csv"}).night(6).warning
    assert warning.endswith(
        "1 pinned case wrong. Row 9 of pins.csv must get 'stock', but gets 'price'."
    )


@pytest.fixture
def flooded(live_shop, serve):
    """Some sixth suggestions are pinned, and tomorrow's traffic is all about other intents."""
    shop, sixths = live_shop, [six[-1] for six in suggested(serve(live_shop))]
    others = [name for name in INTENTS[-12:] if name not in sixths]
    shop.log_days([7], edit=lambda rows: rows.assign(intent=np.resize(others, len(rows))))
    cases = zip(REQUESTS, sixths, strict=True)
    pin(shop, *(features | {"timestamp": NOON, "intent": intent} for features, intent in cases))
    gate = {"must_pass": "requests/pinned.csv", "min_rows": 9_999}  # so that nothing retrains
    return shop.configure(gate=gate).rule("include", 7), sixths


def test_a_memory_that_breaks_a_case_is_held_back_until_the_case_goes(flooded, serve):
    (shop, sixths), before = flooded, Memories(flooded[0].store).current().name
    record = shop.night(7)
    assert (record.outcome, record.memory) == ("skipped", before)
    assert [six[-1] for six in suggested(serve(shop))] == sixths
    shop.configure(gate={"min_rows": 9_999})
    (shop.folder / "requests" / "pinned.csv").unlink()
    assert shop.night(7).memory != before
    pairs = zip(sixths, suggested(serve(shop)), strict=True)
    assert f"would break {sum(sixth not in six for sixth, six in pairs)} pinned" in record.warning


@pytest.mark.parametrize("erasure", ["a day", "a user"])
def test_no_case_holds_back_an_erasure(flooded, erasure, monkeypatch):
    shop, _ = flooded
    if erasure == "a day":
        shop.rule("exclude", 0)
    else:  # as if through another store of the same database, which leaves this memory alone
        monkeypatch.setattr("askahead.privacy.forgetting.erase_from_memory", lambda *_, **__: False)
        command("forget", shop.spec_path, "--user", shop.rows(6)["user_id"][0])
    record = shop.night(7)
    assert record.memory.startswith("2026-03-09")
    assert "the memory had to lose what was forgotten or set aside" in record.warning
