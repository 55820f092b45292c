"""A store that a release wrote must open whole in every later one.

Each folder under stores/ and chat_stores/ was written by a first night on simulated logs. Never
write one again: a new format gets a new folder, and the old ones a migration.
"""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

from askahead.api.prediction import predict
from askahead.common.timeutil import now
from askahead.database.connection import Database
from askahead.database.log import Log
from askahead.registry.runs import Runs
from testkit.server import post


@pytest.fixture(params=sorted((Path(__file__).parent / "stores").iterdir()), ids=lambda p: p.name)
def old_shop(request, shop):
    shutil.copytree(request.param, shop.folder / "store" / "shop")
    return shop


def test_its_live_model_gives_the_answers_that_it_gave_then(old_shop):
    kept = old_shop.folder / "store" / "shop" / "expected"
    old_shop.configure(data={table: f"{kept}/{table}.csv" for table in ("requests", "events")})
    found = predict(old_shop.task, str(kept / "requests.csv"), 2).to_pandas()
    expected = pd.read_csv(kept / "predictions.csv")
    assert list(found["intent_1"]) == list(expected["intent_1"])
    assert list(found["score_1"]) == pytest.approx(list(expected["score_1"]), abs=1e-5)


def test_its_history_reads_and_the_next_night_compares_with_its_model(old_shop):
    (first,) = Runs(old_shop.store).newest_first()
    (move,) = old_shop.store.pointer().audit
    assert (first.outcome, first.verdict.passed) == ("promoted", True)
    assert (move.run_id, move.version) == (first.run_id, first.live_version)
    record = old_shop.log_days([7], campaigns={}).night(7)
    assert "sale" in record.drifted
    assert "live" in record.evaluation.metrics


@pytest.mark.parametrize(
    "kept", sorted((Path(__file__).parent / "chat_stores").iterdir()), ids=lambda p: p.name
)
def test_a_stored_interpreter_answers_as_it_did_and_the_next_night_builds_on_it(bot, kept):
    shutil.copytree(kept, bot.folder / "store" / "bot")
    found = bot.predict(pd.read_csv(kept / "expected" / "turns.csv"))
    expected = pd.read_csv(kept / "expected" / "predictions.csv")
    pd.testing.assert_frame_equal(found[list(expected)], expected, check_dtype=False, atol=1e-5)
    record = bot.log_days(range(7)).log_days([7], ["gift_wrap", "price"]).night(7)
    assert "(new intents)" in record.drifted
    assert "live" in record.evaluation.metrics


@pytest.mark.parametrize(
    "dump", sorted((Path(__file__).parent / "databases").iterdir()), ids=lambda p: p.stem
)
def test_a_stored_database_keeps_its_knowledge_log_and_keys(live_bot, serve, dump):
    with closing(sqlite3.connect(live_bot.task.spec.database)) as database:
        database.executescript(dump.read_text())
        database.executescript(f"UPDATE requests SET time = {now()}")  # or its chat has expired
    key = {"Authorization": "Bearer the key of a test"}
    reply = post(
        serve(live_bot), "/v1/chat", key, shop_id="a", conversation_id="1", text="and the blue one?"
    )
    assert reply["answer"] == "The lamp costs 29."
    traffic = Log(Database(live_bot.task.spec.database), "bot").traffic(0, 2**62)
    assert [(each["label"], each["label_source"]) for each in next(traffic).to_pylist()] == [
        ("price", "click"),
        (None, None),
    ]
