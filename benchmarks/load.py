"""The server under load, beside an empty FastAPI route, an earlier release, and other servers.

python -m benchmarks.load DATA WORK [--old COMMAND] [--peers PYTHON]

DATA holds the folders helpdesk and banking77. WORK keeps the models, which the first run trains.
COMMAND is the `askahead` of release 0.1.0, and PYTHON has kserve, litserve, mlserver and
onnxruntime. Every server listens on loopback, and shares this machine's cores with its client.
"""

import argparse
import http.client
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import psutil
import yaml
from threadpoolctl import threadpool_limits

from askahead.registry.store import Store
from askahead.tasks.lookup import load_task
from benchmarks.serving import bodies_from, load_side, time_side
from testkit.postgres import postgres_server
from testkit.programs import free_port
from testkit.shop import ASKAHEAD

_LAST_DAY = "2016-05-22"
_CONNECTIONS = 32
_QUERIES = 1_000
_PACED_QUERIES, _PACE = 100, 20
_PEERS = {
    "kserve": "/v1/models/m:predict",
    "litserve": "/predict",
    "mlserver": "/v2/models/m/infer",
}
_WRK_SCRIPT = """
local requests, at = {}, 0
function init(arguments)
  for body in io.lines(arguments[1]) do
    requests[#requests + 1] = wrk.format("POST", nil, {["Content-Type"] = "application/json"}, body)
  end
end
function request() at = at % #requests + 1; return requests[at] end
function done(all, latency)
  local e = all.errors
  print(all.requests / all.duration * 1e6, latency:percentile(50) / 1e3,
        latency:percentile(99) / 1e3, e.connect + e.read + e.write + e.status)
end
"""


@dataclass(frozen=True)
class Server:
    process: psutil.Process
    port: int
    path: str

    def client(self):
        connection = http.client.HTTPConnection("127.0.0.1", self.port)

        def call(body: dict) -> float:
            content, started = json.dumps(body).encode(), time.perf_counter()
            connection.request("POST", self.path, content, {"Content-Type": "application/json"})
            response = connection.getresponse()
            assert (reply := response.read()) and response.status == 200, reply  # noqa: PT018
            return time.perf_counter() - started

        return call

    @property
    def family(self) -> list[psutil.Process]:
        return [self.process, *self.process.children(recursive=True)]

    def processor_seconds(self) -> float:
        return sum(sum(each.cpu_times()[:2]) for each in self.family)

    def signal_all(self, method: str) -> None:
        for each in self.family:
            with suppress(psutil.NoSuchProcess):
                getattr(each, method)()

    @contextmanager
    def awake(self) -> Iterator[None]:
        self.signal_all("resume")
        yield
        self.rest()

    def rest(self) -> None:
        """A peer may poll while it is idle, and the next server must not pay for that."""
        if self.path in _PEERS.values():
            self.signal_all("suspend")


@contextmanager
def started(command: list, port: int, path: str, body: dict) -> Iterator[Server]:
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(
            map(str, command), cwd=folder, env=os.environ | {"TMPDIR": folder}, **quiet
        ) as process,
    ):
        server = Server(psutil.Process(process.pid), port, path)
        try:
            while True:
                assert process.poll() is None, f"{command} ended"
                with suppress(OSError, AssertionError):
                    server.client()(body)
                    break
                time.sleep(0.2)
            server.rest()
            yield server
        finally:
            with suppress(psutil.NoSuchProcess):
                server.signal_all("kill")


@contextmanager
def ours(
    command: list, spec: Path, body: dict, *options: str, database: str = "log.db"
) -> Iterator[Server]:
    """With a database of its own, so that each run starts from an empty log."""
    keys, port = yaml.safe_load(spec.read_text()), free_port()
    with tempfile.TemporaryDirectory(dir=spec.parent) as folder:
        copy = Path(folder, spec.name)
        copy.write_text(yaml.dump(keys | {"store": "../store", "serving": {"database": database}}))
        serve = [*command, "serve", copy, f"--port={port}", "--rate=1e6", *options]
        with started(serve, port, f"/v1/models/{keys['name']}/{keys['task']}", body) as server:
            yield server


def peer(python: str, name: str, path: str, model: Path, body: dict):
    port = free_port()
    command = [python, "-P", Path(__file__).with_name("load_peers.py"), name, port, model]
    return started(command, port, path, body)


def trained(command: str, folder: Path, name: str, data: Path, *, is_old: bool = False) -> Path:
    """A model of the default shape after one epoch, since its accuracy does not matter here."""
    if (spec := folder / f"{name}.yaml").exists():
        return spec
    folder.mkdir(parents=True, exist_ok=True)
    keys, options = {"name": name, "training": {"epochs": 1}}, []
    if name == "helpdesk":
        tables = {path.stem: str(path) for path in (data / name).glob("*.parquet")}
        keys, options = keys | {"task": "suggest", "data": tables}, ["--date", _LAST_DAY]
    else:
        turns = pd.read_csv(data / name / "train.csv")
        # The earlier release keeps no examples, so their number cannot change its speed.
        (turns.groupby("intent").head(8) if is_old else turns).to_csv(folder / "t.csv", index=False)
        keys |= {"task": "interpret", "data": {"turns": "t.csv"}, "model": {"int8": True}}
    (draft := folder / "draft.yaml").write_text(yaml.dump(keys))
    subprocess.run([command, "run", draft, *options], check=True, cwd=folder)
    return draft.rename(spec)


def wrk(server: Server, bodies: list[dict], seconds: int) -> list[float]:
    """Requests a second, and the median and the 99th percentile in milliseconds."""
    with tempfile.TemporaryDirectory() as folder, server.awake():
        Path(folder, "script.lua").write_text(_WRK_SCRIPT)
        Path(folder, "bodies").write_text("\n".join(map(json.dumps, bodies)))
        url = f"http://127.0.0.1:{server.port}{server.path}"
        options = ["-t1", f"-c{_CONNECTIONS}", f"-d{seconds}s", "--timeout=10s", "-s", "script.lua"]
        output = subprocess.check_output(["wrk", *options, url, "--", "bodies"], cwd=folder)
    *figures, errors = map(float, output.splitlines()[-1].split())
    assert not errors, output.decode()
    return figures


def suggest_bodies(spec: Path, data: Path) -> tuple[list[dict], list[dict], list[dict]]:
    """Real requests: with a user's id, with the history itself, and as the network's tensors."""
    task, rows = load_task(spec), pd.read_parquet(data / "helpdesk/requests.parquet")
    sent = bodies_from(task, data / "helpdesk/requests.parquet")
    named = [
        {"user_id": user, "timestamp": body["timestamp"], "features": body["features"]}
        for user, body in zip(rows["user_id"][-len(sent) :], sent, strict=True)
    ]
    with (store := Store(task.spec)).bundle(store.live().version) as bundle:
        responder = task.inference.load_responder(bundle, None)
    tensors = []
    for query in map(task.inference.query_type.model_validate, sent):
        inputs = responder.inputs([responder.read(query, query.time(ZoneInfo("UTC"), 0))])
        tensors.append({name: array[0].tolist() for name, array in inputs.items()})
    return named, sent, tensors


def for_peer(name: str, tensors: dict) -> dict:
    if name != "mlserver":
        return {"instances": [tensors]}
    return {
        "inputs": [{"name": "q", "datatype": "BYTES", "shape": [1], "data": [json.dumps(tensors)]}]
    }


def suggest(options: argparse.Namespace, stack: ExitStack) -> None:
    spec = trained(ASKAHEAD, options.work / "new", "helpdesk", options.data)
    named, sent, tensors = suggest_bodies(spec, options.data)
    live = Store(load_task(spec).spec).live().version
    model, keep = spec.parent / f"store/helpdesk/versions/{live}/model.onnx", stack.enter_context
    default = keep(ours([ASKAHEAD], spec, named[0]))
    postgres = f"{keep(postgres_server())}/postgres"
    sides = {
        "an empty def route": (keep(peer(sys.executable, "empty-def", "/", model, {})), named),
        "an empty async route": (keep(peer(sys.executable, "empty", "/", model, {})), named),
        "askahead": (default, named),
        "askahead, history sent": (default, sent),
        "askahead, one worker": (keep(ours([ASKAHEAD], spec, named[0], "--workers=1")), named),
        "askahead, PostgreSQL": (keep(ours([ASKAHEAD], spec, named[0], database=postgres)), named),
    }
    if options.old:
        old = trained(options.old, options.work / "old", "helpdesk", options.data, is_old=True)
        sides["0.1.0, no history"] = keep(ours([options.old], old, named[0])), named
    for name, path in _PEERS.items() if options.peers else ():
        bodies = [for_peer(name, each) for each in tensors]
        sides[name] = keep(peer(options.peers, name, path, model, bodies[0])), bodies
    for side in sides.values():
        wrk(*side, seconds=1)
    rounds = [
        [wrk(*side, options.seconds) for side in sides.values()] for _ in range(options.rounds)
    ]
    medians = np.median(rounds, axis=0)
    print("| suggest | a second | of the def route | of the async | p50, ms | p99, ms | ratio |")
    for name, (rate, p50, p99) in zip(sides, medians, strict=True):
        shares = f"{rate / medians[0, 0]:.2f} | {rate / medians[1, 0]:.2f}"
        print(f"| {name} | {rate:,.0f} | {shares} | {p50:.1f} | {p99:.1f} | {p99 / p50:.1f} |")


def interpret(options: argparse.Namespace, stack: ExitStack) -> None:
    spec = trained(ASKAHEAD, options.work / "new", "banking77", options.data)
    texts = pd.read_csv(options.data / "banking77/test.csv")["text"]
    texts = texts.sample(_QUERIES + _PACED_QUERIES, random_state=0)
    bodies, keep = [{"turns": [{"text": text}]} for text in texts], stack.enter_context
    one_core = ["taskset", "--cpu-list", min(os.sched_getaffinity(0)), ASKAHEAD]
    warm_up = {"turns": [{"text": "hello"}]}
    sides = {
        "askahead": keep(ours([ASKAHEAD], spec, warm_up)),
        "askahead, on one core": keep(ours(one_core, spec, warm_up)),
    }
    if options.old:
        old = trained(options.old, options.work / "old", "banking77", options.data, is_old=True)
        sides["0.1.0"] = keep(ours([options.old], old, warm_up))
    seconds, alone = {name: [] for name in sides}, []
    load_side(spec, "with memory")
    for first in range(0, _QUERIES, 250):
        with threadpool_limits(1, "blas"):
            alone += time_side(bodies[first : first + 250])
        for name, server in sides.items():
            with server.awake():
                call = server.client()
                for _ in range(20):
                    call(warm_up)
                seconds[name] += map(call, bodies[first : first + 250])
    print(f"| interpret | p50, ms | p95, ms | processor ms a reply at {_PACE} a second | MB |")
    for name, server in sides.items():
        with server.awake():
            time.sleep(0.2)
            call, before, began = server.client(), server.processor_seconds(), time.monotonic()
            for number, body in enumerate(bodies[_QUERIES:], 1):
                call(body)
                time.sleep(max(0, began + number / _PACE - time.monotonic()))
            cost = (server.processor_seconds() - before) / _PACED_QUERIES * 1e3
        p50, p95 = np.percentile(seconds[name], [50, 95]) * 1e3
        memory = sum(each.memory_full_info().pss for each in server.family) / 1e6
        print(f"| {name} | {p50:.2f} | {p95:.2f} | {cost:.1f} | {memory:.0f} |")
    p50, p95 = np.percentile(alone, [50, 95]) * 1e3
    print(f"| askahead's model, with no server | {p50:.2f} | {p95:.2f} | | |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=lambda text: Path(text).resolve())
    parser.add_argument("work", type=lambda text: Path(text).resolve())
    parser.add_argument("--old", type=os.path.abspath)
    parser.add_argument("--peers", type=os.path.abspath)
    parser.add_argument("--only", choices=["suggest", "interpret"])
    parser.add_argument("--seconds", type=int, default=2, help="of each run of wrk")
    parser.add_argument("--rounds", type=int, default=3, help="whose median is shown")
    options = parser.parse_args()
    for part in (suggest, interpret):
        if options.only in (None, part.__name__):
            with ExitStack() as stack:
                part(options, stack)


if __name__ == "__main__":
    main()
