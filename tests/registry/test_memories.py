"""Storing, switching and pruning memories."""

import datetime as dt

import pytest

from askahead.registry.memories import Memories
from askahead.registry.store import Damaged
from testkit.shop import Shop, day


@pytest.fixture
def store(tmp_path):
    return Shop(tmp_path / "shop").store


@pytest.fixture
def add(store, tmp_path):
    def write(date, run_id, text="x"):
        (folder := tmp_path / run_id).mkdir()
        (folder / "a.txt").write_text(text)
        return Memories(store).add(date, run_id, folder)

    return write


def content(store):
    with Memories(store).folder(Memories(store).current()) as folder:
        return (folder / "a.txt").read_text()


def test_the_newest_date_wins_and_then_the_latest_run_and_two_are_kept(store, add):
    add(day(1), "r1")
    second, third = add(day(3), "r2"), add(day(3), "r4", "rerun")
    assert add(day(2), "r5", "backfill") == add(day(3), "r3", "overtaken") == third
    assert (Memories(store).kept(), content(store)) == ([third, second], "rerun")
    assert len(store.storage.list_keys("memory/")) == 2


def test_a_mistyped_year_does_not_keep_later_nights_out(store, add):
    add(dt.date(2626, 3, 2), "r1")
    assert add(day(1), "r2").date == day(1)


@pytest.mark.parametrize("key", ["memory.json", "memory/"])
def test_damage_is_noticed_and_the_next_memory_mends_it(store, add, key):
    add(day(1), "r1")
    store.storage.write([*store.storage.list_keys(key), key][0], b"{")
    with (
        pytest.raises(Damaged, match="next night"),
        Memories(store).folder(Memories(store).kept()[0]),
    ):
        pass
    add(day(1), "r2", "mended")
    assert content(store) == "mended"


def test_files_that_another_night_prunes_before_the_switch_are_written_again(
    store, add, monkeypatch
):
    swap = store.storage.swap

    def overtaken(*arguments):
        monkeypatch.undo()
        add(day(1), "r1")
        return swap(*arguments)

    monkeypatch.setattr(store.storage, "swap", overtaken)
    add(day(2), "r2", "newer")
    assert content(store) == "newer"


@pytest.mark.parametrize("is_damaged", [False, True])
def test_a_rewrite_leaves_no_file_that_it_has_not_seen(store, add, is_damaged):
    add(day(1), "r1", "secret")
    old = add(day(2), "r2", "secret")
    if is_damaged:
        store.storage.write(store.storage.list_keys("memory/")[-1], b"secret!")
    Memories(store).rewrite(lambda _, folder: bool((folder / "a.txt").write_text("clean")))
    left = [store.storage.read(key) for key in store.storage.list_keys("memory/")]
    assert left == ([] if is_damaged else [b"clean"])
    assert Memories(store).current() != old
