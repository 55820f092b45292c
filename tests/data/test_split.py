"""No candidate learns from a row that is later than its holdout."""

import numpy as np
import pandas as pd
import pytest

from askahead.data.holdout import RowCounts, plan_holdout
from askahead.data.labels import is_click
from askahead.ingest.ingest import ingest
from askahead.tasks.interpret.inputs.conversations import turns_of
from askahead.tasks.interpret.inputs.tables import corpus_of
from askahead.tasks.lookup import task_from
from testkit.shop import day

DAYS, ROWS = 12, 3_000
TABLES = {"suggest": "requests", "interpret": "turns"}


def log(seed=0, unbiased=0.3, precision="s", chat_rows=3, chat_span=20):
    """Rows in time order. A conversation's rows lie within `chat_span` rows of each other."""
    random = np.random.default_rng(seed)
    seconds = np.sort(random.integers(DAYS * 86_400, size=ROWS))
    place = np.arange(ROWS) + random.integers(chat_span, size=ROWS)
    chats = place.argsort().argsort() // chat_rows
    return pd.DataFrame(
        {
            "timestamp": (pd.Timestamp(day(0)) + pd.to_timedelta(seconds, "s")).floor(precision),
            "user_id": chats,
            "conversation_id": chats,
            "text": [f"row {n}" for n in range(ROWS)],
            "intent": np.minimum(random.zipf(1.5, ROWS), 20).astype(str),
            "label_source": np.where(random.random(ROWS) < unbiased, "agent", "click"),
        }
    )


def night(folder, kind, rows, live_until=None):
    """Plan and split as a forced night does, with a live model that trained until that day."""
    rows.to_csv(folder / "t.csv", index=False)
    task = task_from({"name": "x", "task": kind, "data": {TABLES[kind]: "t.csv"}}, folder)
    snapshot, strategy = ingest(task, None, folder / "snapshot"), task.recipe.split_strategy
    table, live = snapshot.examples, None
    if live_until is not None:
        live = strategy.remember(table, table.between(day(0), day(live_until), labelled=True))
    counts = RowCounts.of(snapshot, task.spec, live, DAYS - 1 - (live_until or 0))
    version, least = live and "v1", task.spec.gate.min_rows
    plan = plan_holdout(counts, least, version, drifted=False, for_drift=False)
    return table, plan, plan.split(snapshot, task.spec, strategy, live), live


@pytest.mark.parametrize("kind", TABLES)
@pytest.mark.parametrize("seed", range(10))
def test_nothing_later_than_the_holdout_is_learned_and_little_is_lost(tmp_path, kind, seed):
    random = np.random.default_rng(seed)
    rows = log(
        seed,
        unbiased=random.choice([0.02, 0.1, 0.3, 1]),
        precision=["s", "h", "D"][seed % 3],
        chat_rows=random.choice([1, 3, 8]),
        chat_span=random.choice([1, 30, 600]),
    )
    table, plan, split, live = night(tmp_path, kind, rows, None if seed < 2 else 3)
    learned, start = np.union1d(split.train, split.dev), table.times[split.holdout].min()
    assert table.times[learned].max() <= start
    assert not np.isin(table.group_ids[split.holdout], table.group_ids[learned]).any()
    assert len(split.holdout) >= min(plan.size / 4, 100)
    assert ROWS - len(learned) - len(split.holdout) < 4 * ROWS / DAYS
    if plan.rival:
        assert not is_click(table)[split.holdout].any()
        assert len(live.untrained(table, split.holdout)) == len(split.holdout)
    if kind == "interpret":
        corpus = corpus_of(table, split)
        seen = {turn.text for turn in turns_of(corpus.train + corpus.dev)}
        assert seen <= {*table.column("text", np.flatnonzero(table.times <= start)).tolist()}


@pytest.mark.parametrize("kind", TABLES)
@pytest.mark.parametrize(("agents_until", "needs_canary"), [(10, False), (7, True)])
def test_a_canary_judges_where_agents_stopped_days_ago(tmp_path, kind, agents_until, needs_canary):
    rows = log(unbiased=0.5)
    rows.loc[rows["timestamp"] >= pd.Timestamp(day(agents_until + 1)), "label_source"] = "click"
    assert night(tmp_path, kind, rows, live_until=3)[1].needs_canary == needs_canary


def test_an_intent_that_began_late_in_the_day_is_still_learned(tmp_path):
    rows = log(unbiased=1, chat_rows=1)
    rows.loc[(rows.index > ROWS - 160) & (rows.index % 2 == 0), "intent"] = "new"
    table, _, split, _ = night(tmp_path, "interpret", rows, live_until=9)
    learned = np.union1d(split.train, split.dev)
    assert table.column("intent", learned).tolist().count("new") >= 39
    assert table.times[learned].max() <= table.times[split.holdout].min()


def test_a_rare_new_intent_is_learned_but_not_judged(tmp_path):
    rows = log(unbiased=1)
    rows.loc[[ROWS - 50, ROWS - 9], "intent"] = "new"
    table, _, split, _ = night(tmp_path, "interpret", rows, live_until=9)
    learned = np.union1d(split.train, split.dev)
    later = learned[table.times[learned] > table.times[split.holdout].min()]
    assert table.column("intent", later).tolist() == ["new", "new"]
    assert not np.isin(table.group_ids[split.holdout], table.group_ids[later]).any()
    assert [turn.intent for turn in turns_of(corpus_of(table, split).train)].count("new") == 2


def test_examples_that_were_written_one_intent_after_another_give_a_first_model(tmp_path):
    rows = log(unbiased=1, chat_rows=1).assign(intent=lambda rows: rows.index // 50)
    table, _, split, _ = night(tmp_path, "interpret", rows)
    assert len(table.column("intent", split.train).unique()) == ROWS // 50
