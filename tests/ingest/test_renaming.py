"""Renamed and retired labels in a snapshot, and what the night's checks make of them."""

import datetime as dt

import numpy as np

from askahead.common.timeutil import start_of
from askahead.data.lineage import Lineage
from askahead.data.period import Period
from askahead.data.trained_rows import TrainedRows
from askahead.database.log import Log
from askahead.drift.baseline import Baseline
from askahead.label_check.check import check_labels
from askahead.records.exclusions import Exclusions
from askahead.records.traffic import LoggedRequest
from askahead.tasks.suggest.history import histories
from testkit.intents import GONE, MERGED, OLD, SHOP_CHANGES
from testkit.label_faults import in_table, shuffled
from testkit.review import item, review_of
from testkit.shop import day, frame_of
from testkit.traffic import logged_rows, problems, rows_on, snapshot_of

RENAMES = {"intent": SHOP_CHANGES["rename"]}


def log(shop, request_id, label, **query):
    time = start_of(day(7), dt.UTC) + 3_600 * 10**6
    logged = LoggedRequest(request_id, "v", time, {"user_id": request_id} | query, OLD, [OLD])
    requests = Log(review_of(shop.task.spec.database)[0].database, "shop")
    requests.add(logged)
    requests.add_feedback(logged, label, "agent", None, by_operator=False)


def test_logged_labels_and_pasts_follow_and_a_retired_label_still_overrules_a_click(shop):
    shop.log(7).with_suffix(".csv").write_text(
        f"request_id,user_id,timestamp,intent,label_source\nr,r,{day(7)} 01:00,{OLD},click\n"
    )
    log(shop, "r", GONE)
    log(shop, "s", MERGED[1], past_intents=[OLD, GONE, "other"])
    log(shop, "t", "merged")
    shop.configure(intents=SHOP_CHANGES)
    assert rows_on(shop, day(7))["intent"].tolist() == ["", "merged", "merged"]
    snapshot, rows = logged_rows(shop, day(7))
    assert snapshot.info.log.waiting_labels == 0
    assert histories(snapshot.examples, rows, snapshot).intents.items.tolist() == ["new", "other"]


def test_a_day_that_is_delivered_again_under_the_new_names_counts_once(shop):
    shop.rows(6).replace(RENAMES).to_parquet(shop.log(6).with_name("again.parquet"))
    assert problems(shop, day(6))
    assert problems(shop.configure(intents=SHOP_CHANGES), day(6)) == []
    assert len(rows_on(shop, day(6))) == 500


def test_the_records_of_an_earlier_model_read_as_if_it_had_known_the_new_names(shop):
    def records():
        snapshot, spec = snapshot_of(shop, day(6)), shop.task.spec
        table, period = snapshot.examples, Period.reference(snapshot, 7)
        baseline = Baseline.of(period, shop.task.monitoring.data_signals(period), 100, 0.5)
        return table, Lineage.of(table, np.flatnonzero(table.labelled), spec.gate), baseline

    def counts(baseline):
        (profile,) = (each for each in baseline.profiles if each.kind == "intents")
        by_name = dict(zip(profile.values, profile.tally().counts.T.tolist(), strict=False))
        return profile.rows, [by_name.get(name) for name in ("new", "merged", OLD, GONE)]

    _, lineage, before = records()
    spec = shop.configure(intents=SHOP_CHANGES).task.spec
    table, _, after = records()
    assert counts(before.renamed(spec.intents)) == counts(after) != counts(before)
    assert lineage.wrong_days(table, day(0), spec.gate).corrected
    assert lineage.renamed(spec.intents).wrong_days(table, day(0), spec.gate) == ([], [], [])


def test_a_rename_neither_makes_a_day_suspect_nor_clears_a_bad_one(shop):
    def suspect(known):
        snapshot = snapshot_of(shop, day(8))
        verdicts = check_labels(shop.task, snapshot, known, Exclusions(), "run")
        return [each for each, verdict in verdicts.items() if verdict.suspect], verdicts

    shop.log_days([7], edit=in_table(shuffled))
    shop.log_days([8], edit=lambda rows: rows.replace(RENAMES))  # ahead of the spec
    days, verdicts = suspect({})
    assert days == [day(7), day(8)]
    shop.configure(intents=SHOP_CHANGES)
    assert suspect(verdicts)[0] == [day(7)]


def test_undated_and_reviewed_examples_follow_and_are_not_new(bot):
    examples = bot.folder / "turns" / "examples.csv"
    examples.write_text("text,intent\none,a\ntwo,b\nthree,gone\nfour,c\nfive,c\n")
    given = [(item("four"), "gone"), (item("six"), "a")]
    review_of(bot.task.spec.database)[1].add("action", given, "ana")
    table = snapshot_of(bot).examples
    trained = TrainedRows.by_group(table, np.flatnonzero(table.labelled))
    bot.configure(intents={"rename": {"a": "b"}, "retire": ["gone"]})
    snapshot = snapshot_of(bot)
    labels = frame_of(snapshot.examples).dropna(subset="intent").set_index("text")["intent"]
    assert labels.to_dict() == {"one": "b", "two": "b", "five": "c", "six": "b"}
    assert len(trained.added(snapshot.examples)) == 4
    assert len(trained.renamed(snapshot).added(snapshot.examples)) == 0
    assert not trained.renamed(snapshot).is_corrected_by(snapshot.examples)

    examples.write_text(examples.read_text().replace("one,a", "one,c"))
    snapshot = snapshot_of(bot)
    assert trained.renamed(snapshot).is_corrected_by(snapshot.examples)
