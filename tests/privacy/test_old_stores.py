"""What release ea8075f stored is masked when it is read, and rewritten only when asked."""

import datetime as dt
import hashlib
import json
import shutil
import sqlite3
from contextlib import closing

import psycopg
import pytest

from askahead.common.timeutil import now
from testkit import ROOT
from testkit.searching import database_holds, files_holding, logged
from testkit.shop import Shop, command, day

pytestmark = pytest.mark.slow

KEPT = ROOT / "tests" / "releases" / "ea8075f"
CARD, EMAIL = "4111 1111 1111 1111", "jo.doe@example.com"


def edit_json(path, edit):
    content = json.loads(path.read_bytes())
    edit(content)
    path.write_text(json.dumps(content))


def plant(store, value):
    """Make the release's `shop` look as if `tier` had held a value, in place of `premium`."""
    for path in [*store.glob("runs/*"), *store.glob("versions/*/[be]*.json")]:
        path.write_text(path.read_text().replace("premium", value))
    for path in store.glob("versions/*/manifest.json"):
        sums = {p.name: hashlib.sha256(p.read_bytes()).hexdigest() for p in path.parent.iterdir()}
        edit_json(path, lambda m: m["files"].update({n: sums[n] for n in sums if n in m["files"]}))  # noqa: B023
    reason = f"The values of the feature 'tier' shifted: '{value}' rose."
    edit_json(store / "live.json", lambda pointer: pointer["audit"][-1].update(reason=reason))
    for path in store.glob("runs/*"):
        edit_json(path, lambda run: run["decision"] and run["decision"].update(reason=reason))
        for name in ("report.html", "evidently.html", "kfp.log"):
            (store / "reports" / path.stem / name).write_text(f"{reason}\n")
    history = store / "reports" / "history.json"
    edit_json(history, lambda kept: [line.update(explanation=reason) for line in kept["lines"]])
    for path in store.glob("runs/*"):  # a night that failed before its drift step has no such page
        if value not in path.read_text():
            for name in ("report.html", "evidently.html"):
                (store / "reports" / path.stem / name).unlink()


def run_sql(database, script):
    if "://" in database:
        with psycopg.connect(database, autocommit=True) as connection:
            connection.execute(script)
    else:
        with closing(sqlite3.connect(database)) as connection:
            connection.executescript(f"PRAGMA secure_delete = OFF; {script}")


@pytest.fixture
def old(tmp_path):
    folder = shutil.copytree(KEPT / "bot", tmp_path / "bot")
    return {name: Shop.of(folder / f"{name}.yaml") for name in ("shop", "chat")}


@pytest.fixture
def old_database(old, database):
    dump = "postgresql.sql" if "://" in database else "sqlite.sql"
    run_sql(database, (KEPT / "databases" / dump).read_text("utf-8"))
    for model in old.values():
        model.configure(serving={"database": database})
    return database


def output_of(*arguments):
    result = command(*arguments)
    assert result.exit_code == 0, result.output
    return result.output


def test_it_is_shown_masked_and_left_as_it_was(old, tmp_path):
    shop, store = old["shop"], old["shop"].folder / "models" / "shop"
    plant(store, EMAIL)
    kept = {path: path.read_bytes() for path in store.glob("runs/*")}
    shown = [
        output_of("status", shop.spec_path),
        output_of("status", shop.spec_path, "--json"),
        output_of("gate", shop.spec_path, shop.store.live().version),
    ]
    assert [(EMAIL in text, "email" in text) for text in shown] == [(False, True)] * 3
    output_of("report", shop.spec_path, "--output", tmp_path / "copy", "--no-open")
    assert files_holding(tmp_path / "copy", EMAIL) == []

    shop.configure(retention={"runs": 1, "versions": 9})
    record = shop.night((dt.date(2027, 1, 1) - day(0)).days)
    assert "[email]" in record.drift.model_dump_json()  # from the live version's baseline
    holding = files_holding(store, EMAIL)
    assert [name for name in holding if record.run_id in name or "history" in name] == []
    assert {path: path.read_bytes() for path in kept} == kept
    assert "live.json" in holding


def test_an_old_label_is_shown_masked(old, old_database, serve):
    run_sql(
        old_database,
        f"DELETE FROM keys; UPDATE requests SET label = '{EMAIL}', time = {now()} "
        "WHERE subject = 'acme/u-7'",
    )
    listed = serve(old["chat"]).get("/v1/shops/acme/unanswered").text
    assert (EMAIL in listed, "[email]" in listed) == (False, True)


def test_one_command_masks_every_model_in_place(old, old_database):
    shop, store = old["shop"], old["shop"].folder / "models"
    plant(store / "shop", EMAIL)
    run_sql(old_database, "DELETE FROM requests WHERE subject = '/user-51'")  # into free pages
    versions = {name: model.stored() for name, model in old.items()}
    columns = "request_id, subject, conversation_id, time, label_source"
    before = logged(old_database, columns)
    assert database_holds(old_database, CARD)

    said = output_of("mask", shop.spec_path)
    assert not database_holds(old_database, CARD, EMAIL)
    assert logged(old_database, columns) == before
    holding = {"/".join(name.split("/")[:3]) for name in files_holding(store, CARD, EMAIL)}
    assert holding == {
        line.strip().replace("/", "/versions/")
        for line in said.splitlines()
        if line.startswith("  ")
    }
    assert len(holding) == 4
    assert old["chat"].stored() == versions["chat"]
    assert shop.stored() | {"live.json": b""} == versions["shop"] | {"live.json": b""}
    assert old["chat"].store.storage.list_keys("pretrained/") == []
    assert "chmod go=" in said
    again = output_of("mask", shop.spec_path)
    assert "Masked 0 logged requests, and the records and reports of 0 runs" in again


def test_forget_reaches_an_old_database_and_old_records(old, old_database):
    shop, store = old["shop"], old["shop"].folder / "models" / "shop"
    plant(store, "zanzibarianesque")
    run_sql(
        old_database,
        """UPDATE requests
           SET query = '{"user_id": "u-7", "features": {"tier": "Zanzibarianesque"}}',
               subject = 'acme/u-7', shop_id = 'acme' WHERE number = 1""",
    )
    others = [each for each in logged(old_database) if each != "acme/u-7"]
    output_of("forget", shop.spec_path, "--user", "u-7")
    assert logged(old_database) == others
    assert not database_holds(old_database, "zanzibarianesque", "my address is", "acme/u-7")
    left = [name for name in files_holding(store, "zanzibarianesque") if "versions" not in name]
    assert left == []
