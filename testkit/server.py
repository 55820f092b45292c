"""The server under test, and versions for it to serve."""

import json
import re
import socket
import subprocess
import threading
import time
from contextlib import contextmanager

import httpx
import uvicorn

from askahead.serving.app import create_app
from askahead.serving.team import Team
from testkit.shop import ASKAHEAD


@contextmanager
def served(*shops, on_loopback=True, rate=10_000):
    """Always on loopback. `on_loopback=False` only makes it behave as it would elsewhere."""
    tasks = [shop.task for shop in shops]
    app = create_app(tasks, Team(), on_loopback=on_loopback, rate=rate, poll_seconds=0.02)
    server = uvicorn.Server(uvicorn.Config(app, log_level="error"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            with httpx.Client(base_url=url, trust_env=False, timeout=60) as client:
                yield client
        finally:
            server.should_exit = True
            thread.join()


@contextmanager
def serving_process(*shops, env=None, poll_seconds=0.02, workers=1, rate=10_000):
    """The installed command, and a client of it."""
    command = [
        ASKAHEAD,
        "serve",
        *(shop.spec_path for shop in shops),
        "--port=0",
        f"--poll-seconds={poll_seconds}",
        f"--workers={workers}",
        f"--rate={rate}",
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=env) as process:
        try:
            url = next(line for line in process.stderr if "Listening" in line).split()[-1]
            with httpx.Client(base_url=url, trust_env=False, timeout=60) as client:
                yield process, client
        finally:
            process.kill()


def post(client, path, headers=None, **body):
    response = client.post(path, json=body, headers=headers)
    assert response.status_code == 200, response.text
    return response.json()


def metric(client, name, **options):
    """The sum of a metric over its labels."""
    lines = client.get("/metrics", **options).text.splitlines()
    return sum(float(line.split()[-1]) for line in lines if re.match(rf"askahead_{name}\b", line))


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def add_version(shop, name, edit=lambda bundle: None, passed=True, **described):
    """A copy of the live version, with sound checksums for whatever `edit` makes of it."""
    store, live = shop.store, shop.store.live()
    with store.bundle(live.version) as bundle:
        edit(bundle)
        manifest = live.model_copy(update={"version": name, "passed_gate": passed} | described)
        store.add_version(manifest, list(bundle.iterdir()))
    return name


def scramble(bundle):
    """Makes a suggest model give each intent's score to another."""
    encoder = json.loads((bundle / "encoder.json").read_text())
    encoder["intents"].reverse()
    (bundle / "encoder.json").write_text(json.dumps(encoder))
    for part in bundle.glob("blend.*"):  # or the counts would make up for it
        part.unlink()


def records(table):
    return json.loads(table.astype({"timestamp": str}).to_json(orient="records"))


def query_for(request, events=(), requests=()):
    """The body that a bot would send for a record of the requests table."""

    def history(rows, column):
        own = (row for row in rows if row["user_id"] == request["user_id"])
        return [{"name": row[column], "timestamp": row["timestamp"]} for row in own]

    ours = ("request_id", "user_id", "timestamp", "intent")
    return {
        "user_id": request["user_id"],
        "timestamp": request["timestamp"],
        "features": {name: value for name, value in request.items() if name not in ours},
        "events": history(events, "event"),
        "past_intents": history(requests, "intent"),
    }
