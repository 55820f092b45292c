"""What release ea8075f wrote must open whole in every later one. See ea8075f/README.md."""

import datetime as dt
import hashlib
import html
import json
import shutil
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pandas as pd
import psycopg
import pytest

from askahead.data.intent_tree import IntentTree
from askahead.drift.baseline import Baseline
from askahead.errors import Refusal
from askahead.records.manifest import Manifest
from askahead.records.pointer import Pointer
from askahead.records.run import RunRecord
from askahead.tasks.interpret.inference.info import InterpreterInfo
from askahead.tasks.interpret.model.pretrained import Origin
from askahead.tasks.suggest.encoder import FeatureEncoder
from testkit.shop import Shop, command, day
from testkit.staff import Staff
from testkit.traffic import snapshot_of

KEPT = Path(__file__).with_name("ea8075f")
EXPECTED = KEPT / "expected"

DOCUMENTS = {
    "*/live.json": Pointer,
    "*/runs/*.json": RunRecord,
    "*/versions/*/manifest.json": Manifest,
    "*/versions/*/baseline.json": Baseline,
    "*/versions/*/tree.json": IntentTree,
    "shop/versions/*/encoder.json": FeatureEncoder,
    "chat/versions/*/interpreter.json": InterpreterInfo,
    "chat/**/encoder.json": Origin,
}
ONLY_IN_THE_TRAFFIC = {"shop": "gift_card", "chat": "opening_hours"}

each_model = pytest.mark.parametrize("name", ["shop", "chat"])


def read(path):
    return json.loads(path.read_bytes())


def assert_holds(found, kept, tolerance=0, at=""):
    """A later release may add keys. It may not drop or change one."""
    if isinstance(kept, dict):
        for key, value in kept.items():
            assert key in found, f"{at}/{key} is gone"
            assert_holds(found[key], value, tolerance, f"{at}/{key}")
    elif isinstance(kept, list):
        assert len(found) == len(kept), at
        for number, pair in enumerate(zip(found, kept, strict=True)):
            assert_holds(*pair, tolerance, f"{at}/{number}")
    elif isinstance(kept, float):
        assert found == pytest.approx(kept, rel=0, abs=tolerance), at
    else:
        assert found == kept, at


def output_of(*arguments):
    result = command(*arguments)
    assert result.exit_code == 0, result.output
    return result.stdout


def assert_refused_as_pruned(*arguments):
    with pytest.raises(Refusal, match="was pruned"):
        command(*arguments)


def cause_in(explanation):
    """The part that was stored. What follows is worded by the release that reads it."""
    return explanation.partition(" The candidate ")[0]


def status_of(model):
    return json.loads(output_of("status", model.spec_path, "--json"))


def predictions(model, top_k=3, *more):
    rows, output = EXPECTED / model.spec_path.stem / "input.csv", model.folder / "predicted.csv"
    output_of("predict", model.spec_path, rows, "--output", output, "--top-k", top_k, *more)
    return pd.read_csv(output)


def assert_predicts_as(model, version, *more):
    kept = pd.read_csv(EXPECTED / model.spec_path.stem / f"{version}.csv")
    pd.testing.assert_frame_equal(predictions(model, 3, *more)[list(kept)], kept, atol=1e-4)


def kind_of(database):
    return "postgresql" if "://" in database else "sqlite"


def connect(database):
    if kind_of(database) == "postgresql":
        return closing(psycopg.connect(database, autocommit=True))
    return closing(sqlite3.connect(database, isolation_level=None))


def restore(database):
    with connect(database) as connection:
        if kind_of(database) == "sqlite":
            connection.executescript((KEPT / "databases/sqlite.sql").read_text("utf-8"))
        else:
            connection.execute((KEPT / "databases/postgresql.sql").read_text("utf-8"))


def rows_of(database, table):
    order = {"requests": "1", "keys": "1"}.get(table, "1, 2, 3")
    with connect(database) as connection:
        cursor = connection.execute(f"SELECT * FROM {table} ORDER BY {order}")
        names = [column[0] for column in cursor.description]
        return [dict(zip(names, row, strict=True)) for row in cursor]


@pytest.fixture
def models(tmp_path):
    """Both stores, with the SQLite database where the release had it."""
    folder = shutil.copytree(KEPT / "bot", tmp_path / "bot")
    restore(str(folder / "models" / "askahead.db"))
    return {name: Shop.of(folder / f"{name}.yaml") for name in ("shop", "chat")}


@pytest.fixture
def recorded(models, database):
    """Gives the models each kind of database, and the test what the release said with it."""
    restore(database)
    with connect(database) as connection:  # as if the release had served until just now
        (newest,) = connection.execute("SELECT max(time) FROM requests").fetchone()
        connection.execute(f"UPDATE requests SET time = time + {time.time_ns() // 1000 - newest}")
    for model in models.values():
        model.configure(serving={"database": database})
    return read(EXPECTED / f"{kind_of(database)}.json")


@pytest.mark.parametrize("pattern", DOCUMENTS)
def test_a_document_keeps_every_key_and_value(pattern):
    paths = list((KEPT / "bot" / "models").glob(pattern))
    assert paths
    for path in paths:
        loaded = DOCUMENTS[pattern].model_validate_json(path.read_bytes())
        assert_holds(json.loads(loaded.model_dump_json()), read(path), at=str(path))


def test_the_spec_of_each_run_keeps_every_key_and_value():
    paths = list(KEPT.glob("bot/models/*/reports/*/spec.json"))
    assert len(paths) == len(list(KEPT.glob("bot/models/*/runs/*.json")))
    for path in paths:
        assert_holds(Shop.of(path).task.spec.model_dump(mode="json"), read(path), at=str(path))


@each_model
def test_status_tells_the_same_history(models, name):
    kept = (EXPECTED / name / "status.json").read_text("utf-8")
    here = kept.replace("/srv/bot/models", str(models[name].folder / "models"))
    then, found = json.loads(here), status_of(models[name])
    for old, new in zip(then["runs"], found["runs"], strict=True):
        cause = cause_in(old.pop("explanation"))
        assert old["drifted"] or cause in new["explanation"]  # drift is worded from its figures
    assert_holds(found, then)


@each_model
def test_the_site_is_written_anew_with_every_night_and_move(models, name):
    site = Path(output_of("report", models[name].spec_path, "--no-open").strip()).parent
    kept = read(EXPECTED / name / "status.json")

    def text_of(page):
        return html.unescape((site / page).read_text("utf-8"))

    for run in kept["runs"]:
        assert run["run_id"] in text_of("index.html")
        assert cause_in(run["explanation"]) in text_of(f"{run['run_id']}/report.html")
    for move in kept["audit"]:
        assert move["reason"] in text_of("release.html")


@each_model
def test_the_gate_gives_each_version_the_same_verdict(models, name):
    for version, kept in read(EXPECTED / name / "gate.json").items():
        if kept["exit_status"] == 2:
            assert_refused_as_pruned("gate", models[name].spec_path, version)
            continue
        result = command("gate", models[name].spec_path, version)
        assert result.exit_code == kept["exit_status"], result.output
        figures = [html.unescape(each) for each in kept["lines"] if "| | check |" not in each]
        assert [line for line in figures if line not in result.stdout] == []


@each_model
def test_every_version_that_was_not_pruned_can_go_live_and_predicts_as_it_did(models, name):
    model, store = models[name], KEPT / "bot" / "models" / name
    pointer = read(store / "live.json")
    assert_predicts_as(model, pointer["version"])
    for folder in sorted((store / "versions").iterdir()):
        promotion = ["promote", model.spec_path, folder.name, "--override", "--reason=A test"]
        if folder.name in pointer["pruned"]:
            assert_refused_as_pruned(*promotion)
            continue
        output_of(*promotion)
        assert_predicts_as(model, folder.name)
        for file, checksum in read(folder / "manifest.json")["files"].items():
            assert hashlib.sha256((folder / file).read_bytes()).hexdigest() == checksum


@each_model
def test_a_rollback_finds_the_version_before_and_keeps_the_log(models, name):
    model, kept = models[name], read(EXPECTED / name / "status.json")
    (before,) = (run for run in kept["runs"] if run["date"] == "2026-12-29")
    output_of("rollback", model.spec_path)
    found = status_of(model)
    assert found["live_version"] == before["candidate_version"]
    assert_holds(found["audit"][:-1], kept["audit"])
    assert_predicts_as(model, before["candidate_version"])


@each_model
def test_the_next_night_meets_the_live_model_and_learns_from_the_traffic(models, name):
    """The day has no export, so all that is new comes from the database."""
    model, kept = models[name], read(EXPECTED / name / "next_night.json")
    with connect(model.task.spec.database) as connection:  # so that every label is an operator's
        connection.execute("DELETE FROM keys")
    record = model.night((dt.date.fromisoformat(kept["date"]) - day(0)).days)
    # Events that were sent now stay with their request, and a label of one or two users waits.
    kept["data"]["tables"].pop("events", None)
    assert 0 <= kept["decision"].pop("new_rows") - record.decision.new_rows <= 2
    if name == "chat":  # the upgrade retrains it, so that it gets its examples
        kept["decision"]["rule"] = "settings_changed"
    assert_holds(record.model_dump(mode="json"), kept)
    assert "live" in record.evaluation.metrics

    then, found = read(EXPECTED / name / "status.json"), status_of(model)
    assert_holds(found["audit"][: len(then["audit"])], then["audit"])
    assert {run["run_id"] for run in found["runs"]} > {run["run_id"] for run in then["runs"]}
    output_of("promote", model.spec_path, record.candidate_version, "--override", "--reason=A test")
    assert ONLY_IN_THE_TRAFFIC[name] in set(predictions(model, top_k=100).iloc[0])


def test_a_stored_label_makes_no_intent_if_a_shops_key_may_have_given_it(models):
    table = snapshot_of(models["chat"], dt.date(2027, 1, 2)).examples
    assert table.labelled[table.is_logged].any()
    assert ONLY_IN_THE_TRAFFIC["chat"] not in table.column("intent").tolist()


def test_the_database_keeps_every_row_key_and_canary(models, database, recorded):
    before = {table: rows_of(database, table) for table in recorded["rows"]}
    assert {table: len(rows) for table, rows in before.items()} == recorded["rows"]
    listed = output_of("keys", "list", models["chat"].spec_path)
    assert listed.splitlines() == recorded["keys list"]
    for name, kept in recorded["canary report"].items():
        found = output_of("canary", "report", models[name].spec_path, "--json")
        assert_holds(json.loads(found), kept, tolerance=1e-9)
    assert_holds({table: rows_of(database, table) for table in before}, before)


def test_the_server_gives_the_same_replies(models, recorded, serve):
    # However old the canary is by now, it goes on: it is within this margin, and waits for a person
    models["shop"].configure(gate={"margin": 1}, release={"approval": "manual"})
    client = serve(*models.values(), seeded_arms=False)
    for kept in recorded["exchanges"]:
        secret, path = recorded["secrets"].get(kept["key"]), kept["path"]
        headers = {"Authorization": f"Bearer {secret}"} if secret else {}
        response = client.request(kept["method"], path, json=kept["body"], headers=headers)
        assert response.status_code == kept["status"], (path, response.text)
        if response.is_success:
            reply = response.text if path.endswith(".csv") else response.json()
            assert_holds(reply, kept["reply"], tolerance=1e-4, at=path)


def test_its_knowledge_can_be_searched_and_merged_into(models, recorded, serve):
    key = {"Authorization": f"Bearer {recorded['secrets']['operator']}"}
    staff = Staff(serve(models["chat"]), "müller", key)
    assert [*staff.get("products", search="grosse 49")] == ["lamp-1"]
    assert [row["id"] for row in staff.get("tables/answers", search="TAX")["rows"]] == ["price"]
    assert not any(row["unknown_blanks"] for row in staff.get("tables/answers")["rows"])
    assert staff.load("products.csv", "SKU,Price\nlamp-1,50\n")["changed_columns"] == {"Price": 1}
    assert staff.get("products")["lamp-1"] == {"name": "Stehlampe Größe L", "Price": "50"}


@each_model
def test_its_versions_are_listed_with_an_inferred_lineage(models, name):
    spec, kept = models[name].spec_path, read(EXPECTED / name / "status.json")
    listed = json.loads(output_of("versions", spec, "--json"))
    assert {each["version"] for each in listed} == set(models[name].store.versions())
    assert [each["version"] for each in listed if each["state"] == "live"] == [kept["live_version"]]
    assert all(each["days_inferred"] and each["state"] != "damaged" for each in listed)
    assert "inferred" in output_of("versions", spec, "--trained-on", "2026-12-25")


def scored_versions(name):
    return sorted(path.stem for path in (EXPECTED / name).glob("2*.csv"))


@each_model
def test_a_version_that_is_not_live_predicts_as_it_did(models, name):
    model = models[name]
    others = {*scored_versions(name)} - {model.store.pointer().version}
    assert others
    for version in others:
        assert_predicts_as(model, version, "--version", version)
    pruned, rows = model.store.pointer().pruned[0], EXPECTED / name / "input.csv"
    assert_refused_as_pruned("evaluate", model.spec_path, rows, "--version", pruned)


@each_model
def test_two_versions_are_compared_on_a_file_and_on_the_log(models, name):
    model, (a, *_, b) = models[name], scored_versions(name)
    rows = EXPECTED / name / "input.csv"
    found = json.loads(output_of("compare", model.spec_path, a, b, rows, "--json"))
    first, second = (pd.read_csv(EXPECTED / name / f"{each}.csv")["intent_1"] for each in (a, b))
    assert (found["rows"], found["changed"]) == (len(first), (first != second).sum())
    assert "logged requests" in output_of("compare", model.spec_path, a, b)
