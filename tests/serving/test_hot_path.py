"""What makes the model routes quick must change no answer, and hold nobody up."""

import asyncio
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from askahead.serving.batching import Batcher
from askahead.serving.capacity import default_workers
from askahead.serving.team import Team
from askahead.tasks.suggest.queries import SuggestQuery
from askahead.tasks.suggest.responder import SuggestResponder
from testkit.searching import logged
from testkit.server import post, query_for, records
from testkit.traffic import SUGGEST

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2),
    max_leaves=3,
)
BODIES = st.fixed_dictionaries(
    {"timestamp": st.sampled_from(["2026-03-09T10:00:00Z", 1773050400, "soon"])},
    optional={
        "user_id": VALUES,
        "events": VALUES,
        "features": st.dictionaries(st.sampled_from(["tier", "x"]), VALUES),
    },
)


def test_the_shortcut_answers_as_fastapi_does(live_shop, serve):
    client = serve(live_shop)

    @settings(suppress_health_check=list(HealthCheck))
    @given(BODIES)
    def compare(body):
        short, long = (
            client.post(SUGGEST, content=json.dumps(body), headers={"Content-Type": kind})
            for kind in ("application/json", "application/query+json")
        )
        assert (short.status_code, short.headers.keys()) == (long.status_code, long.headers.keys())
        assert short.json() | {"request_id": ""} == long.json() | {"request_id": ""}

    compare()
    queries = logged(live_shop.task.spec.database, "query")
    assert queries[::2] == queries[1::2] != []


def test_requests_that_come_together_each_get_their_own_answer(live_shop, serve, database):
    client = serve(live_shop.configure(serving={"database": database}))
    bodies = [query_for(row) for row in records(live_shop.rows(6))[:48]]
    alone = [post(client, SUGGEST, **body) for body in bodies]
    with ThreadPoolExecutor(16) as pool:
        together = list(pool.map(lambda body: post(client, SUGGEST, **body), bodies))
    in_log = dict(logged(database, "request_id, subject"))
    for body, one, other in zip(bodies, alone, together, strict=True):
        scores = [{each["intent"]: each["score"] for each in r["intents"]} for r in (one, other)]
        assert scores[0] == pytest.approx(scores[1], abs=1e-5)
        assert in_log[other["request_id"]] == f"/{body['user_id']}"


def test_queries_share_a_call_but_not_a_failure():
    class Dividing:
        def scores(self, query, time):
            return np.array([1 / time])

        def batch_scores(self, asked):
            calls.append(len(asked))
            return np.stack([self.scores(*each) for each in asked])

    async def ask():
        batcher = Batcher(Dividing())
        await batcher.scores(SuggestQuery(), 1, 0)
        asked = (batcher.scores(SuggestQuery(), time, 0) for time in (2, 0, 4))
        return await asyncio.gather(*asked, return_exceptions=True)

    calls = []
    first, failed, last = asyncio.run(ask())
    assert (first, type(failed), last, calls[0]) == (0.5, ZeroDivisionError, 0.25, 3)


def test_the_event_loop_goes_on_while_a_crowd_of_queries_is_scored(monkeypatch):
    class Counting:
        def batch_scores(self, asked):
            since_last_pass.extend(asked)
            return np.array([[time] for _, time in asked])

    async def ask():
        batcher = Batcher(Counting())
        crowd = asyncio.gather(*(batcher.scores(SuggestQuery(), time, 0) for time in range(100)))
        while not crowd.done():
            scored.append(len(since_last_pass))
            since_last_pass.clear()
            await asyncio.sleep(0)
        return [row.item() for row in await crowd]

    monkeypatch.setattr("askahead.serving.pace.Pace.seconds", lambda *_: 0.009)
    since_last_pass, scored = [], []
    assert asyncio.run(ask()) == list(range(100))
    assert max(scored) == 3


@pytest.mark.parametrize(
    ("step", "slow"),
    [
        ("read", {"features": {f"note {n}": "word " * 4_000 for n in range(40)}}),
        ("_drivers", {"explain": True}),
    ],
)
def test_a_slow_request_holds_up_no_other(live_shop, serve, monkeypatch, step, slow):
    client, began, may_end = serve(live_shop), threading.Event(), threading.Event()
    post(client, SUGGEST)

    sound = getattr(SuggestResponder, step)

    def held(*arguments):
        if not began.is_set():
            began.set()
            assert may_end.wait(20)
        return sound(*arguments)

    monkeypatch.setattr(SuggestResponder, step, held)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(post, client, SUGGEST, **slow)
        assert began.wait(20)
        assert client.get("/v2/health/live").is_success
        post(client, SUGGEST)
        may_end.set()
        assert waiting.result()["intents"]


def test_workers_share_each_keys_bucket(tmp_path):
    first, second = Team(tmp_path, 0), Team(tmp_path, 1)
    waits = [team.spend("a", 1, rate=0.001, burst=3) for team in (first, second) * 2]
    assert waits == [0, 0, 0, pytest.approx(1_000, abs=60)]
    assert not any(first.spend(str(key), 1, rate=0.001, burst=1) for key in range(5_000))
    assert all(second.spend(str(key), 1, rate=0.001, burst=1) for key in range(5_000))


V1, V2 = "4:cpu,cpuacct:/pod\n3:memory:/pod", "0::/system.slice/askahead.service"
V1_QUOTA = {"cpu,cpuacct/cpu.cfs_period_us": "100000", "cpu,cpuacct/cpu.cfs_quota_us": "200000"}


@pytest.mark.parametrize(
    ("cores", "groups", "files", "workers"),
    [
        (3, "", {}, 3),
        (64, V2, {"cpu.max": "max 100000", "memory.max": "max"}, 8),
        (64, V2, {"system.slice/cpu.max": "250000 100000"}, 3),
        (64, V2, {"cpu.max": "20000 100000"}, 1),
        (64, V2, {"system.slice/askahead.service/memory.max": str(2**30)}, 2),
        (64, V1, V1_QUOTA, 2),
        (4, V1, V1_QUOTA | {"cpu,cpuacct/cpu.cfs_quota_us": "-1"}, 4),
        (4, V1, {"memory/pod/memory.limit_in_bytes": str(2**28)}, 1),
    ],
)
def test_the_default_workers_are_those_that_the_process_can_afford(
    save, tmp_path, monkeypatch, cores, groups, files, workers
):
    monkeypatch.setattr("sys.platform", "linux")
    monkeypatch.setattr("os.sched_getaffinity", lambda _: set(range(cores)), raising=False)
    save(groups, "proc/self/cgroup")
    for name, content in files.items():
        save(content, f"sys/fs/cgroup/{name}")
    assert default_workers(tmp_path) == workers
