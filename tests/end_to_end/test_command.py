"""The installed command, on KFP's real runner."""

import functools
import json
import os
import re
import signal
import subprocess
import time
from pathlib import Path

import boto3
import pandas as pd
import pytest

from testkit.browsing import crawl
from testkit.images import as_in_images
from testkit.server import eventually
from testkit.shop import ASKAHEAD, Shop, askahead, day

pytestmark = pytest.mark.slow


def last_run(shop):
    return json.loads(askahead("status", shop.spec_path, "--json").stdout)["runs"][0]


def test_from_logs_on_s3_to_predictions(shop, bucket, tmp_path):
    s3 = boto3.client("s3")
    for path in shop.folder.glob("*/*.parquet"):
        s3.upload_file(path, bucket, f"python3 logs/{path.relative_to(shop.folder)}")
    data = {table: f"s3://{bucket}/python3 logs/{table}" for table in ("requests", "events")}
    shop.configure(store=f"s3://{bucket}/models", data=data)
    home = tmp_path / "home"
    (home / "askahead").mkdir(parents=True)  # as beside a clone
    places = {"HOME": str(home), "TMPDIR": str(home), "XDG_CACHE_HOME": str(home)}

    run = askahead(
        "run", shop.spec_path, "--date", "latest", "--json", cwd=home, env=as_in_images(**places)
    )
    result = json.loads(run.stdout)
    version = shop.store.live().version
    report = result.pop("report")
    assert result == {
        "date": "2026-03-08",
        "outcome": "promoted",
        "drifted": [],
        "suspect_days": [],
        "new_topics": [],
        "candidate_version": version,
        "live_version": version,
        "error": None,
    }
    steps = [
        "ingest",
        "validate",
        "labels",
        "drift",
        "features",
        "pretrain",
        "intent",
        "train",
        "evaluate",
        "gate",
        "profile",
        "deploy",
        "memory",
    ]
    _, *step_lines, outcome, reason, ending = run.stderr.splitlines()
    assert [line.split()[1] for line in step_lines] == [*steps, "report"]
    assert (outcome.split()[1], reason) == ("promoted", "  No model was live yet.")
    assert ending == "  The candidate passed the gate and went live."
    page = s3.get_object(Bucket=bucket, Key=report.removeprefix(f"s3://{bucket}/"))
    assert page["ContentType"].startswith("text/html")
    # No working files stay, and no library has made itself an id to phone home with.
    assert [path for path in home.rglob("*") if path.is_file()] == []
    storage = shop.store.storage
    assert not any(b"not-a-real-secret" in storage.read(key) for key in storage.list_keys(""))

    assert (
        json.loads(askahead("status", shop.spec_path, "--json").stdout)["live_version"] == version
    )
    askahead("predict", shop.spec_path, shop.log(6), "--output", tmp_path / "out.csv")
    hits = pd.read_csv(tmp_path / "out.csv")["intent_1"] == shop.rows(6)["intent"]
    metrics = json.loads(askahead("evaluate", shop.spec_path, shop.log(6), "--json").stdout)
    assert metrics["hr@1"] == hits.mean() > 0.3


def test_backfill_goes_on_after_an_empty_day_and_reports_it(live_shop):
    stored = live_shop.log_days([8]).stored()
    run = askahead("backfill", live_shop.spec_path, "--from", day(7), "--to", day(8), "--json")
    empty, quiet = json.loads(run.stdout)
    assert (run.returncode, empty["outcome"], quiet["outcome"]) == (2, "failed", "skipped")
    assert "no rows on 2026-03-09" in empty["error"]
    assert "no rows on 2026-03-09" in Path(empty["report"]).read_text()
    assert empty["live_version"] == quiet["live_version"] is not None
    assert live_shop.stored() == stored


def remove_a_column(shop):
    shop.log_days([6], edit=lambda rows: rows.drop(columns="user_id"))


@pytest.mark.parametrize(
    ("spoil", "date", "message"),
    [
        (lambda shop: shop.spec_path.unlink(), day(6), "shop.yaml cannot be read"),
        (lambda shop: shop.configure(drfit={}), day(6), "Did you mean 'drift'?"),
        (
            lambda shop: shop.configure(data={"requests": "gone.csv"}),
            day(6),
            "gone.csv. Check the path",
        ),
        (lambda shop: shop.configure(store="shop.yaml/store"), day(6), "cannot be written"),
        (remove_a_column, day(6), "2026-03-08.parquet has no column 'user_id'"),
        (lambda shop: None, day(-1), "before the first row"),
        (lambda shop: None, "22.5.2016", "Write it as YYYY-MM-DD"),
    ],
)
def test_bad_input_exits_with_2_names_its_cause_and_loses_nothing(live_shop, spoil, date, message):
    spec, stored = live_shop.spec_path.read_text(), live_shop.stored()
    spoil(live_shop)
    run = askahead("run", live_shop.spec_path, "--date", date, "--json")
    result = json.loads(run.stdout)
    assert (run.returncode, result["outcome"]) == (2, "failed")
    assert message in result["error"]
    assert message in run.stderr
    assert "Traceback" not in run.stderr
    live_shop.spec_path.write_text(spec)
    assert live_shop.stored() == stored


@pytest.mark.parametrize(
    ("output", "message"),
    [
        ("out.csv", "No model is live"),
        ("out.xlsx", "Cannot tell the format"),
        ("requests/out.csv", "would overwrite or join"),
    ],
)
def test_predict_refuses(shop, output, message):
    run = askahead("predict", shop.spec_path, shop.log(6), "--output", shop.folder / output)
    assert run.returncode == 2
    assert message in run.stderr


def processes_working_in(folder):
    listing = subprocess.run(
        ["ps", "-eww", "-o", "args"], capture_output=True, text=True, check=True
    )
    return [line for line in listing.stdout.splitlines() if f"{folder}/askahead-" in line]


@pytest.mark.parametrize(
    ("stop", "cause"),
    [(signal.SIGINT, "interrupted"), (signal.SIGTERM, "interrupted"), (signal.SIGKILL, "killed")],
)
def test_a_stopped_run_takes_its_steps_with_it(shop, tmp_path, stop, cause):
    command = [ASKAHEAD, "run", shop.spec_path, "--date", "latest"]
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    hear_ctrl_c = functools.partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, env=environment, preexec_fn=hear_ctrl_c
    ) as run:
        next(line for line in run.stderr if "ingest" in line)
        assert processes_working_in(tmp_path)
        for _ in range(5):  # as an impatient person does
            run.send_signal(stop)
            time.sleep(0.02)
        run.communicate()
    eventually(lambda: not processes_working_in(tmp_path))
    assert run.returncode != 0
    recorded = last_run(shop)
    assert (recorded["outcome"], cause in recorded["explanation"]) == ("failed", True)
    assert shop.store.live() is None


def test_the_demo_shows_each_outcome_and_its_site_answers_each_user(tmp_path, page):
    run = askahead("demo", "--dir", tmp_path / "my démo", env=as_in_images())
    assert run.returncode == 0, run.stderr
    nights = [line.split()[1] for line in run.stdout.splitlines() if line.startswith("2026")]
    assert nights == ["promoted", "skipped", "promoted", "skipped", "rejected", "promoted"]
    assert run.stdout.count("\n  The feature 'wallet' appeared: it is in") == 1
    assert "\n  The feature 'winter_sale' vanished: it is in 0% of 800 rows" in run.stdout
    assert "\n  The live model's MRR@6 fell from 0." in run.stdout
    assert run.stdout.count(" are suspect, and are set aside.") == 1
    assert "2026-03-18 are suspect, and are set aside. The share of 'other' jumped" in run.stdout
    assert "\n  The candidate is worse than the live model" in run.stdout
    home = Path(run.stdout.splitlines()[-1].removeprefix("Open "))

    page.goto(home.as_uri())
    assert page.inner_text("h1") == "Finished: the candidate was rejected"
    titles = page.eval_on_selector_all("a.day", "days => days.map(day => day.title)")
    assert [title.split()[1] for title in titles] == nights[:5]
    assert page.locator(".day.aside").all_inner_texts() == ["18"]
    assert re.search(r"about [1-9]", page.inner_text("#saved"))

    page.click("nav >> text=Drift")
    page.wait_for_url("**/drift.html")
    assert page.inner_text("h1") == "Nothing drifted, but some labels are suspect"
    assert "has not clearly fallen" in page.inner_text("#matters")
    assert page.locator("#timeline th").all_inner_texts() == ["wallet", "winter_sale"]
    spans = page.eval_on_selector_all("#timeline .bar", "bars => bars.map(bar => bar.title)")
    assert spans == ["2026-03-17 to 2026-03-19", "2026-03-15 to 2026-03-16"]
    assert "cannot see" in page.inner_text("#estimate")

    page.click("nav >> text=Release")
    page.wait_for_url("**/release.html")
    assert page.inner_text("h1") == "No: it failed the gate"
    assert page.locator("#audit th").all_inner_texts() == ["promote", "promote"]
    names = [path.name for path in crawl(page, home)]
    assert [names.count(f"{n}.html") for n in ("report", "expectations", "evidently")] == [5, 5, 4]


def test_the_demo_leaves_other_peoples_files_alone(tmp_path):
    log = Shop(tmp_path).log_days([0]).log(0)
    run = askahead("demo", "--dir", tmp_path)
    assert (run.returncode, log.exists()) == (2, True)
    assert "Choose another folder" in run.stderr
