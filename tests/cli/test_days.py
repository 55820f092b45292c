"""`exclude` and `include`, and what the other commands say about days that are set aside."""

import datetime as dt
import json
import re
import shlex

import pytest

from askahead.errors import Refusal
from askahead.records.pointer import this_user
from askahead.registry import promotion
from askahead.registry.runs import Runs
from askahead.registry.set_aside import SetAside
from askahead.runners.result import NightResult
from testkit.browsing import MARKUP, crawl, site_of
from testkit.label_faults import in_table, shuffled
from testkit.server import add_version
from testkit.shop import command, day


def exclude(shop, number, *more, reason="a load test"):
    return command("exclude", shop.spec_path, "--from", day(number), "--reason", reason, *more)


def status_of(shop):
    return json.loads(command("status", shop.spec_path, "--json").stdout)


def learned(*numbers):
    return {day(number): "digest" for number in numbers}


@pytest.mark.parametrize("in_bucket", [False, True])
def test_rulings_before_the_first_night_are_audited(shop, request, in_bucket):
    if in_bucket:
        shop.configure(store=f"s3://{request.getfixturevalue('bucket')}/models")
    said = exclude(shop, 1, "--to", day(3)).stdout
    assert "Excluded 2026-03-03 to 2026-03-05." in said
    assert "No live, canary or pending version" in said
    assert command("include", shop.spec_path, "--from", day(2)).exit_code == 0

    exclusions = SetAside(shop.store).exclusions()
    assert [n for n in range(7) if exclusions.is_excluded(day(n))] == [1, 3]
    fields = ("action", "first", "last", "reason", "by")
    assert [tuple(each[key] for key in fields) for each in status_of(shop)["exclusions"]] == [
        ("exclude", "2026-03-03", "2026-03-05", "a load test", this_user()),
        ("include", "2026-03-04", "2026-03-04", "", this_user()),
    ]
    when = f"{exclusions.audit[0].at:%Y-%m-%d %H:%M} UTC"
    line = f"{this_user()} excluded 2026-03-03 to 2026-03-05 at {when}: a load test"
    assert line in command("status", shop.spec_path).stdout
    assert b"a load test" in shop.store.storage.read("reports/release.html")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--from", "18.3.2026", "--reason", "x"], "--from '18.3.2026' is not a date"),
        (["--from", "2026-03-04", "--to", "", "--reason", "x"], "--to '' is not a date"),
        (["--from", "2026-03-04", "--to", "2026-03-03", "--reason", "x"], "Swap them"),
        (["--from", "2026-03-04"], "--reason WHY"),
        (["--from", "2026-03-04", "--reason", " \t"], "--reason WHY"),
        (["--from", "2026-03-04", "--reason", "x" * 1001], "Shorten it"),
        (["--from", "2006-03-04", "--to", "2026-03-04", "--reason", "x"], "the limit is 3,660"),
        (["--from", "0226-03-04", "--reason", "x"], "Check the year"),
        (["--from", "9999-12-31", "--reason", "x"], "Check the year"),
    ],
)
def test_a_refused_ruling_changes_nothing(shop, options, message):
    with pytest.raises(Refusal, match=message):
        command("exclude", shop.spec_path, *options)
    assert shop.store.storage.list_keys("") == []


def test_days_still_to_come_are_pointed_out(shop):
    soon = dt.date.today() + dt.timedelta(9)
    assert (
        "still to come"
        in command("exclude", shop.spec_path, "--from", soon, "--reason", "a load test").stdout
    )
    assert "checked as usual" in command("include", shop.spec_path, "--from", soon).stdout


def test_exclude_names_the_versions_that_learned_from_the_days(live_shop):
    store = live_shop.store
    for name in ("clean", "now"):
        days = learned(8) if name == "clean" else learned(8, 9)
        promotion.promote(store, add_version(live_shop, name, days=days), None)
    promotion.start_canary(store, add_version(live_shop, "tried"), 0.1, None)
    add_version(live_shop, "waiting")
    add_version(live_shop, "unrelated", days=learned(1))
    add_version(live_shop, "failed", passed=False)

    _, live, way_back, canary, pending = exclude(live_shop, 9).stdout.splitlines()
    assert live.startswith("now learned from 2026-03-11, and is live. The next night retrains")
    assert way_back.endswith(f"`askahead promote {live_shop.spec_path} clean`.")
    assert canary.startswith("tried learned from 2026-03-11, and is in a canary.")
    assert pending.startswith("waiting learned from 2026-03-11, and is pending.")


def test_exclude_says_how_to_take_the_days_out_of_the_memory(live_shop):
    assert "the memory" not in exclude(live_shop, 7).stdout
    said = exclude(live_shop, 6).stdout
    assert f"run `askahead run {live_shop.spec_path} --date {day(6)}`" in said
    assert "the memory" not in exclude(live_shop, 6).stdout


def test_each_move_warns_of_a_version_that_learned_from_a_day_set_aside(live_shop):
    spec = live_shop.spec_path
    add_version(live_shop, "tainted", days=learned(8, 9))
    add_version(live_shop, "clean", days=learned(8))
    exclude(live_shop, 9)
    warning = "tainted learned from 2026-03-11, which is now set aside."
    assert warning in command("canary", "start", spec, "tainted").stderr
    assert warning in command("promote", spec, "tainted").stderr
    assert command("promote", spec, "clean").stderr == ""
    assert warning in command("rollback", spec).stderr
    assert warning in command("status", spec).stdout
    command("include", spec, "--from", day(9))
    assert warning not in command("status", spec).stdout


def test_a_failed_or_refused_run_still_lists_the_suspect_days(live_shop):
    spec, suspect = live_shop.spec_path, ["2026-03-09"]
    live_shop.log_days([7], edit=in_table(shuffled)).night(7)
    failed = live_shop.night(9)
    assert (failed.outcome, failed.labels) == ("failed", None)
    assert NightResult.of(failed, Runs(live_shop.store)).suspect_days == suspect
    refused = json.loads(command("run", spec, "--date", "Monday", "--json").stdout)
    assert (refused["outcome"], refused["suspect_days"]) == ("failed", suspect)
    assert status_of(live_shop)["suspect_days"] == suspect

    shown = command("status", spec).stdout
    assert "as if shuffled or shifted: their link to the inputs fell from" in shown
    (remedy,) = re.findall(r"`askahead (exclude .*?)`", shown)
    assert command(*shlex.split(remedy)).exit_code == 0
    assert status_of(live_shop)["suspect_days"] == []
    assert json.loads(command("run", "gone.yaml", "--json").stdout)["suspect_days"] == []


def test_the_site_shows_a_ruling_as_text_and_warns_of_the_live_model(live_shop, page):
    exclude(live_shop, 2, reason=f"{MARKUP} `x \x1b[2J")
    assert "\x1b" not in command("status", live_shop.spec_path).stdout
    home = site_of(live_shop) / "index.html"
    texts = crawl(page, home)
    assert "Needs a look: the live model learned from a day that is set aside" in texts[home]
    assert MARKUP in texts[home]
    page.goto((site_of(live_shop) / "release.html").as_uri())
    assert page.locator("#audit th").all_inner_texts() == ["exclude", "promote"]
    assert "2026-03-04, which is now set aside" in page.inner_text("header")


def test_a_reason_is_masked_when_masking_is_turned_on_later(shop):
    exclude(shop.configure(privacy={"mask": []}), 1, reason="ann@example.com sent spam")
    shop.configure(privacy={"mask": ["email"]})
    assert "ann@" not in json.dumps(status_of(shop))
    command("mask", shop.spec_path)
    assert b"ann@" not in shop.store.storage.read("exclusions.json")


def test_damaged_rulings_are_named_and_do_not_stop_a_rollback(live_shop):
    promotion.promote(live_shop.store, add_version(live_shop, "regretted"), None)
    live_shop.store.storage.write("exclusions.json", b"{")
    assert command("rollback", live_shop.spec_path).exit_code == 0
    assert "exclusions.json" in command("status", live_shop.spec_path).stderr
    assert "Needs a look: the store is damaged" in (site_of(live_shop) / "index.html").read_text()
