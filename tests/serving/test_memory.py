"""The server picks up each new memory, and survives a damaged one."""

import json

import pytest

from askahead.registry.memories import Memories
from testkit.history import await_memory
from testkit.server import eventually, post
from testkit.shop import command, day
from testkit.traffic import INTERPRET, SUGGEST


def memory_of(client):
    return post(client, SUGGEST).get("memory")


def is_behind(client):
    return 'askahead_memory_behind{model="shop"} 1.0' in client.get("/metrics").text


def refresh_by_hand(shop, number, edit=lambda folder: None):
    memories = Memories(shop.store)
    with memories.folder(memories.current()) as folder:
        edit(folder)
        return memories.add(day(number), f"run {number}", folder).name


def test_a_skipped_night_gives_the_same_version_a_new_memory(live_shop, serve):
    client, version = serve(live_shop), live_shop.store.pointer().version
    assert memory_of(client).startswith(str(day(6)))
    record = live_shop.log_days([7]).night(7)
    assert (record.outcome, record.steps[-1].name) == ("skipped", "memory")
    assert record.steps[-1].summary.startswith(f"{record.memory} is current")
    await_memory(live_shop, client)
    reply = post(client, SUGGEST)
    assert (reply["version"], reply["memory"][:10]) == (version, str(day(7)))
    status = command("status", live_shop.spec_path, "--json").stdout
    assert json.loads(status)["memory"] == reply["memory"] == record.memory
    assert record.memory in command("status", live_shop.spec_path).stdout
    assert record.memory.encode() in live_shop.store.storage.read("reports/index.html")
    assert not is_behind(client)
    tensor = {"name": "query", "shape": [1], "datatype": "BYTES", "data": ["{}"]}
    assert post(client, "/v2/models/shop/infer", inputs=[tensor])["parameters"] == {
        "memory": record.memory
    }


@pytest.mark.parametrize("file", ["history.json", "history-events.parquet"])
def test_a_memory_that_cannot_be_read_leaves_the_one_before(live_shop, serve, file):
    running, first = serve(live_shop), Memories(live_shop.store).current().name
    refresh_by_hand(live_shop, 7, lambda folder: (folder / file).write_text("{"))
    for client in (running, serve(live_shop)):
        eventually(lambda client=client: is_behind(client))
        assert memory_of(client) == first


@pytest.mark.parametrize("prefix", ["memory/", "memory.json"])
def test_with_no_sound_memory_a_server_starts_and_a_night_mends_it(live_shop, serve, prefix):
    running, storage = serve(live_shop), live_shop.store.storage
    first = memory_of(running)
    for key in storage.list_keys(prefix) or [prefix]:
        storage.write(key, b"{")
    client = serve(live_shop)
    assert "memory" not in post(client, SUGGEST, user_id="u1")
    assert is_behind(client)
    assert memory_of(running) == first
    assert command("status", live_shop.spec_path).exit_code == 0
    assert live_shop.night(6).outcome == "skipped"
    await_memory(live_shop, client, running)


def test_an_interpret_model_names_its_memory_and_takes_no_events(live_bot, serve):
    client = serve(live_bot)
    reply = post(client, INTERPRET, turns=[{"text": "hello"}], user_id="u")
    assert reply["memory"] == Memories(live_bot.store).current().name
    assert client.post("/v1/events", json={"user_id": "u", "events": ["a"]}).status_code == 404
