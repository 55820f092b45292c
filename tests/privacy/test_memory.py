"""`forget` and `mask`, on the memory, the posted events and a running server."""

import shutil

import pyarrow.parquet as pq
import pytest

from askahead.registry.memories import Memories
from testkit.history import EVENTS, at, await_memory, looked_up, remember
from testkit.searching import database_holds
from testkit.server import eventually, post
from testkit.shop import command, day
from testkit.traffic import SUGGEST, labelled

pytestmark = pytest.mark.slow

CARD = "4111 1111 1111 1111"
NOON = at(day(8), 12)


def remembered(shop):
    """The names in every stored history. Compression would hide them from a search."""
    memories, names = Memories(shop.store), set()
    listed = sum(len(memory.files) for memory in memories.kept())
    assert len(shop.store.storage.list_keys("memory/")) == listed
    for memory in memories.kept():
        with memories.folder(memory) as folder:
            for file in folder.glob("*.parquet"):
                names.update(pq.read_table(file)["name"].to_pylist())
    return names


def tell(client, user, name, **ids):
    post(client, EVENTS, user_id=user, events=[{"name": name, "timestamp": at(day(6), 9)}], **ids)


@pytest.mark.parametrize("has_files", [True, False])
def test_forget_erases_one_shops_user_everywhere(live_shop, serve, database, has_files):
    client = serve(live_shop.configure(serving={"database": database}))
    for shop_id, name in [("a", "zanzibar"), ("b", "yggdrasil")]:
        tell(client, "u", name, shop_id=shop_id)
        labelled(
            client, SUGGEST, "order_help", user_id="u", shop_id=shop_id, timestamp=at(day(6), 10)
        )
    for _ in range(2):
        remember(live_shop, 6, client)
    if not has_files:
        shutil.rmtree(live_shop.folder / "requests")
    result = command("forget", live_shop.spec_path, "--user", "u", "--shop", "a")
    assert ("Erased 1 event" in result.output, "until the next night" in result.output) == (
        True,
        not has_files,
    )
    assert remembered(live_shop) & {"zanzibar", "yggdrasil"} == {"yggdrasil"}
    await_memory(live_shop, client)
    tell(client, "u", "zanzibar", shop_id="a")
    assert looked_up(live_shop, client, user_id="u", shop_id="a", timestamp=NOON) == ([], [])
    other = looked_up(live_shop, client, user_id="u", shop_id="b", timestamp=NOON)
    assert other == (["yggdrasil"], ["order_help"])
    assert not database_holds(database, "zanzibar")


def test_a_user_who_is_forgotten_during_a_night_stays_out_of_its_memory(live_shop, serve):
    tell(serve(live_shop), "u", "zanzibar")
    hook = {"refresh_memory": lambda _: command("forget", live_shop.spec_path, "--user", "u")}
    record = live_shop.night(6, before=hook)
    assert Memories(live_shop.store).current().name == record.memory
    assert "zanzibar" not in remembered(live_shop)


def test_a_forgotten_conversations_label_leaves_its_users_history(live_shop, serve):
    client = serve(live_shop)
    for hour, intent in [(9, "order_help"), (12, "refund_help")]:
        ids = {"user_id": "u", "conversation_id": f"c{hour}"}
        labelled(client, SUGGEST, intent, timestamp=at(day(6), hour), **ids)
    remember(live_shop, 6, client)
    command("forget", live_shop.spec_path, "--conversation", "c12")
    eventually(
        lambda: looked_up(live_shop, client, user_id="u", timestamp=NOON)[1] == ["order_help"]
    )


@pytest.mark.parametrize("has_files", [True, False])
def test_mask_reaches_the_events_the_memory_and_logged_histories(live_shop, serve, has_files):
    client = serve(live_shop.configure(privacy={"mask": []}))
    tell(client, "u", f"paid with {CARD}")
    post(client, SUGGEST, user_id="u", timestamp=NOON)
    remember(live_shop, 6, client)
    assert f"paid with {CARD}" in remembered(live_shop)
    if not has_files:
        shutil.rmtree(live_shop.folder / "requests")
    result = command("mask", live_shop.configure(privacy={"mask": ["card"]}).spec_path)
    assert ("Masked 1 event" in result.output, "deleted" in result.output) == (True, not has_files)
    paid = {name for name in remembered(live_shop) if name.startswith("paid with")}
    assert paid == ({"paid with [card]"} if has_files else set())
    assert not database_holds(live_shop.task.spec.database, CARD)
