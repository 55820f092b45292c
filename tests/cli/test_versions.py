"""`versions`: each stored version's state and lineage."""

import json

import pytest

from askahead.errors import Refusal
from askahead.registry import promotion
from testkit.browsing import site_of
from testkit.server import add_version
from testkit.shop import command, day


def listed(shop, *options):
    found = json.loads(command("versions", shop.spec_path, "--json", *options).stdout)
    return {each["version"]: each for each in found}


def test_every_state_follows_from_the_audit_log_and_the_files(live_shop):
    store, first = live_shop.store, live_shop.store.live().version
    for name in ("regretted", "dropped", "now", "tried", "waiting", "gone", "altered", "torn"):
        add_version(live_shop, name)
    add_version(live_shop, "failed", passed=False)
    promotion.promote(store, "regretted", None)
    promotion.rollback(store, None)
    promotion.start_canary(store, "dropped", 0.1, None)
    promotion.stop_canary(store, None)
    promotion.promote(store, "now", None)
    promotion.start_canary(store, "tried", 0.1, None)
    store.mark_pruned(["gone"], store.pointer())
    store.delete_pruned()
    store.storage.write("versions/altered/model.onnx", b"")
    store.storage.write("versions/torn/manifest.json", b"{")

    assert {name: each["state"] for name, each in listed(live_shop).items()} == {
        first: "superseded",
        "regretted": "rolled_back",
        "dropped": "withdrawn",
        "now": "live",
        "tried": "canary",
        "waiting": "pending",
        "failed": "rejected",
        "gone": "pruned",
        "altered": "damaged",
        "torn": "damaged",
    }
    store.storage.delete("versions/now/manifest.json")
    shown = command("versions", live_shop.spec_path)
    assert "now  damaged     its days are unknown; it is the live version" in shown.stdout
    assert "altered/model.onnx does not match its checksum" in shown.stderr


def test_it_answers_who_learned_from_a_day(live_shop):
    add_version(live_shop, "gappy", days={day(n): f"digest {n}" for n in (5, 6, 8)})
    add_version(live_shop, "old", days=None)
    (gappy,) = listed(live_shop, "--trained-on", day(8)).values()
    assert (gappy["date"], gappy["days_inferred"]) == ("2026-03-08", False)
    assert gappy["days"] == {str(day(n)): f"digest {n}" for n in (5, 6, 8)}
    old = listed(live_shop, "--trained-on", day(2))["old"]
    assert (old["days_inferred"], old["days"][str(day(2))]) == (True, None)

    shown = command("versions", live_shop.spec_path).stdout
    assert "learned from 2026-03-07 to 2026-03-08 and 2026-03-10\n" in shown
    assert "(inferred)" in shown
    assert listed(live_shop, "--trained-on", day(7)) == {}
    with pytest.raises(Refusal, match="--trained-on 'Monday' is not a date"):
        listed(live_shop, "--trained-on", "Monday")


def test_a_trained_version_and_its_model_card_have_its_days(live_shop):
    (live,) = listed(live_shop).values()
    assert [*live["days"]] == [str(day(n)) for n in range(len(live["days"]))]
    assert len({*live["days"].values()}) == len(live["days"]) > 4
    card = (site_of(live_shop) / "release.html").read_text()
    assert f"Learned from 2026-03-02 to {max(live['days'])}." in card


def test_a_store_with_no_version_lists_none(shop):
    assert command("versions", shop.spec_path, "--json").stdout == "[]\n"
    assert "No version is stored" in command("versions", shop.spec_path).stdout
