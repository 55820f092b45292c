from concurrent.futures import ThreadPoolExecutor

import pytest

from askahead.errors import AskaheadError, Refusal
from askahead.records.manifest import Manifest
from askahead.records.pointer import AuditEntry, Pointer
from askahead.registry.store import Store
from askahead.storage.connect import open_storage
from askahead.storage.updating import update_document
from askahead.tasks.lookup import task_from
from testkit.shop import day


@pytest.fixture(params=["folder", "bucket", "minio_bucket", "gs_bucket"])
def spec(request, tmp_path):
    store = str(tmp_path / "store")
    if request.param != "folder":
        scheme = "gs" if request.param == "gs_bucket" else "s3"
        store = f"{scheme}://{request.getfixturevalue(request.param)}/models"
    return task_from(
        {"name": "x", "task": "suggest", "store": store, "data": {"requests": "r"}}
    ).spec


@pytest.fixture
def store(spec, tmp_path):
    store = Store(spec)
    store.create()
    add_version(store, tmp_path, b"weights")
    return store


def add_version(store, folder, content):
    (folder / "model.onnx").write_bytes(content)
    facts = {"run_id": "r", "trained_until": 0, "fingerprint": "", "metrics": {}}
    manifest = Manifest(version="v1", date=day(0), passed_gate=True, **facts)
    store.add_version(manifest, [folder / "model.onnx"])


def move(version, previous):
    return AuditEntry(version=version, previous=previous, run_id=version, reason="a test")


def test_a_version_comes_back_whole_and_cannot_be_rewritten(store, tmp_path):
    add_version(store, tmp_path, b"other weights")
    with store.bundle("v1") as bundle:
        assert (bundle / "model.onnx").read_bytes() == b"weights"


def test_an_altered_file_is_noticed(store):
    store.storage.write("versions/v1/model.onnx", b"weigh")
    with pytest.raises(AskaheadError, match=r"model\.onnx does not match"), store.bundle("v1"):
        pass


def test_a_garbled_pointer_is_an_error_and_not_an_empty_store(store):
    store.storage.write("live.json", b'{"version": "v')
    with pytest.raises(AskaheadError, match=r"damaged: .*live\.json"):
        store.live()


def test_the_pointer_moves_only_from_where_it_stands_and_logs_each_move(store):
    moves = [move("v1", None), move("v2", None), move("v3", "v1")]
    seen = [Pointer(), Pointer(), Pointer().after(moves[0])]
    assert [store.move_pointer(*each) for each in zip(moves, seen, strict=True)] == [
        True,
        False,
        True,
    ]
    assert (store.pointer().version, store.pointer().audit) == ("v3", [moves[0], moves[2]])


def test_a_write_between_the_read_and_the_swap_is_not_lost(store):
    storage = store.storage
    assert storage.swap("key", None, b"first")
    assert not storage.swap("key", None, b"second")
    assert not storage.swap("key", b"stale", b"second")
    assert storage.swap("key", b"first", b"third")
    assert storage.read("key") == b"third"


@pytest.mark.parametrize("previous", [None, "v1"])
def test_of_twelve_racing_moves_one_wins(store, spec, previous):
    if previous:
        store.move_pointer(move(previous, None), Pointer())
    racers, seen = [Store(spec) for _ in range(12)], store.pointer()
    with ThreadPoolExecutor(12) as pool:
        won = list(
            pool.map(lambda n: racers[n].move_pointer(move(f"w{n}", previous), seen), range(12))
        )
    assert sum(won) == 1
    assert store.pointer().version == store.pointer().audit[-1].version == f"w{won.index(True)}"


def test_a_store_from_a_newer_release_is_refused(store, spec):
    store.storage.write("format.json", b'{"format": 2}')
    with pytest.raises(Refusal, match=r"format 2.*Upgrade askahead"):
        Store(spec)


def test_models_with_other_names_share_a_store_without_meeting(store, spec):
    store.move_pointer(move("v1", None), Pointer())
    assert Store(spec.model_copy(update={"name": "y"})).live() is None


@pytest.mark.parametrize(("scheme", "server"), [("s3", "bucket"), ("gs", "gs_bucket")])
def test_a_bucket_that_is_not_there_is_no_empty_store(request, scheme, server):
    request.getfixturevalue(server)
    with pytest.raises(Refusal, match="Check that the bucket exists"):
        open_storage(f"{scheme}://mistyped/models").read("live.json")


def test_an_update_that_loses_a_race_tries_again_but_not_for_ever(tmp_path):
    storage, rivals = open_storage(str(tmp_path)), iter(range(1_000))

    def losing(races):
        def change(stored):
            if (rival := next(rivals)) < races:
                storage.write("key", str(rival).encode())
            return Pointer(pruned=[(stored or b"").decode()])

        return change

    assert update_document(storage, "key", losing(3)).pruned == ["2"]
    with pytest.raises(AskaheadError, match="Others keep changing"):
        update_document(storage, "key", losing(1_000))
