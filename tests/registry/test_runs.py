"""A damaged run record stops no night and no command, and the site says that it is there."""

import json

import pytest

from askahead.registry.runs import Runs, key_of
from testkit.browsing import site_of
from testkit.shop import command


def changed(**keys):
    return lambda stored: json.dumps(json.loads(stored) | keys).encode()


DAMAGE = {
    "cut short": lambda stored: stored[:500],
    "empty": lambda _: b"",
    "not JSON": lambda _: b"\xff\xfe\x00",
    "a list": lambda _: b"[]",
    "another run's": changed(run_id="other"),
    "no time zone": changed(started="2026-03-09T02:00:00"),
    "no decision": changed(decision=None),
    "no evaluation": changed(evaluation=None),
    "no verdict": changed(verdict=None),
}


def test_the_site_does_not_pass_over_the_last_nights_record(live_shop):
    storage, live, spec = live_shop.store.storage, live_shop.store.live(), live_shop.spec_path
    key, home = key_of(live.run_id), site_of(live_shop) / "index.html"
    stored = storage.read(key)
    for damage in DAMAGE.values():
        storage.write(key, damage(stored))
        assert command("report", spec).exit_code == 0
        assert key in home.read_text()
        assert "Went well" not in home.read_text()
        status = command("status", spec, "--json")
        assert (json.loads(status.stdout)["live_version"], key in status.stderr) == (
            live.version,
            True,
        )
        assert f"{live.version} passed" in command("gate", spec, "latest").stdout
    storage.write(key, stored)
    command("report", spec)
    assert "damaged" not in home.read_text()


@pytest.mark.slow
def test_nights_and_commands_go_on_past_damaged_and_stray_files(live_shop):
    storage, spec = live_shop.store.storage, live_shop.spec_path
    live_shop.configure(gate={"floors": {"hr@1": 0.99}}, retention={"runs": 1})
    rejected = live_shop.log_days([7, 8]).night(7, force=True)
    copy = storage.read(key_of(rejected.run_id))
    strays = {"runs/zzz.json": copy, "runs/notes.txt": b"", "runs/old/a.json": copy}
    for key, content in (strays | {key_of(rejected.run_id): copy[:99]}).items():
        storage.write(key, content)
    home = site_of(live_shop) / "index.html"
    assert command("gate", spec, "latest").exit_code == 1
    command("report", spec)
    assert "Unknown: the last run" in home.read_text()

    record = live_shop.night(8)
    assert (record.outcome, record.warning) == ("skipped", None)
    assert "evidently.html" in Runs(live_shop.store).attachments(record.run_id)
    assert 'header class="skipped"' not in home.read_text()
    assert all(key in home.read_text() for key in [*strays, key_of(rejected.run_id)])
    for words in (["forget", spec, "--user", "user-1"], ["mask", spec]):
        assert command(*words).output.count("It was left as it is") == 4

    storage.write(key_of(record.run_id), b"")  # its summary is in the site's cache by now
    assert live_shop.night(8).warning is None
    assert key_of(record.run_id) in home.read_text()
