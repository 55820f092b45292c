"""Workers that stop without dying."""

import os
import signal
import subprocess
import sys
import time

import httpx
import psutil
import pytest

from testkit import bare_server
from testkit.server import eventually

pytestmark = pytest.mark.slow


@pytest.fixture
def server():
    """The parent, and a function that gives the workers who take the next connections."""
    command, pipe = [sys.executable, "-m", bare_server.__name__], subprocess.PIPE
    with subprocess.Popen(command, stdout=pipe, stderr=pipe, text=True) as process:
        url = f"http://127.0.0.1:{int(process.stdout.readline())}"
        with httpx.Client(headers={"Connection": "close"}, trust_env=False, timeout=60) as client:
            yield process, lambda: {client.get(url).json() for _ in range(4)}
        process.terminate()


@pytest.mark.parametrize("count", [1, 2])
def test_a_worker_that_hangs_is_replaced(server, count):
    process, answering = server
    hung = [*answering()][:count]
    for pid in hung:
        os.kill(pid, signal.SIGSTOP)
    eventually(lambda: not any(map(psutil.pid_exists, hung)))
    eventually(lambda: len(answering()) == 2)
    process.terminate()
    said = process.stderr.read()
    assert said.count("A worker hung") == count
    assert said.count(f"{bare_server.HELD_REQUESTS} answered requests were never logged") == count


def test_a_pause_of_the_whole_machine_costs_no_worker(server):
    process, answering = server
    first, last = workers = answering()
    for pid in (process.pid, first, last):
        os.kill(pid, signal.SIGSTOP)
    time.sleep(bare_server.SECONDS_TO_KILL + 1)
    for pid in (process.pid, first, last):
        os.kill(pid, signal.SIGCONT)
        time.sleep(1.5)
    eventually(lambda: len(answering()) == 2)
    assert answering() == workers
