"""Runs a large import or export in a process of its own.

In a thread it would hold the interpreter's lock for seconds, and every other request would wait.
The process ends with the job, which gives its memory back.
"""

import asyncio
import gc
import pickle
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from typing import TypeVar

from askahead.database.connection import Database
from askahead.database.knowledge import Knowledge
from askahead.errors import Refusal

T = TypeVar("T")

_ONE_AT_A_TIME = ThreadPoolExecutor(1, thread_name_prefix="askahead-transfer")  # to bound memory


class Died(Exception):
    """The process ended without an answer, as when it is killed for want of memory."""


async def run_apart(job: Callable[[Knowledge], T], shop: Knowledge) -> T:
    """Run a job on a shop's knowledge, and raise what it refuses."""
    return await asyncio.wrap_future(_ONE_AT_A_TIME.submit(_run, job, shop))


def _run(job: Callable[[Knowledge], T], shop: Knowledge) -> T:
    shop.database.check()  # if its file is gone, the other process must not make a new one
    command, pipe = [sys.executable, "-P", "-m", __name__], subprocess.PIPE
    # In its own group, the Ctrl-C that stops the server gracefully does not reach it.
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, process_group=0) as child:
        assert child.stdin
        assert child.stdout
        with suppress(BrokenPipeError), child.stdin:
            pickle.dump((job, shop.database.location, shop.shop_id), child.stdin)
        answer = child.stdout.read()
    if child.returncode:
        raise Died(f"its process ended with the status {child.returncode}")
    if isinstance(result := pickle.loads(answer), Refusal):
        raise result
    shop.database.check()
    return result


def _main() -> None:
    gc.disable()  # it would search a million rows for cycles again and again, and find none
    job, location, shop_id = pickle.load(sys.stdin.buffer)
    try:
        with closing(Database(location, opens=False)) as database:
            result = job(Knowledge(database, shop_id))
    except Refusal as refusal:
        result = refusal
    pickle.dump(result, sys.stdout.buffer)


if __name__ == "__main__":
    _main()
