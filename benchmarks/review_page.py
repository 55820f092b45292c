"""Times the review page in Chromium on a log of a million turns, and a reply that meets the fixes.

python -m benchmarks.review_page [--requests 1000000] [--database POSTGRESQL_URL] [--keep FOLDER]

The traffic is simulated, and written straight into the database. No night has seen any of it, so
all of it is there for the top-up to read.
"""

import argparse
import random
import shutil
import statistics
import tempfile
import time
import timeit
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx
import psutil
from playwright.sync_api import sync_playwright

from askahead.common.timeutil import now
from askahead.database.connection import Database
from askahead.database.tables import requests
from askahead.serving.fixes import Fixes
from askahead.tasks.interpret.queries import InterpretQuery
from testkit.chat_bot import ChatBot
from testkit.review import item, press, review_of
from testkit.server import serving_process

_ROWS_AT_ONCE, _QUEUED, _EXAMPLES, _LABELS = 20_000, 2_000, 20_000, 10_000
_WORDS = "where is my how much the red blue lamp mug cancel return stock late order please".split()  # noqa: SIM905
_IDLE = "main:not([aria-busy=true]) .asked"


def sentence(draw: random.Random) -> str:
    return " ".join(draw.choices(_WORDS, k=8))


def fill(location: str, count: int) -> None:
    draw, start, (queue, labels) = random.Random(0), now() - count * 10**6, review_of(location)
    same = {"model": "bot", "version": "v", "trial": False, "answer": "price", "shown": ["price"]}
    for first in range(0, count, _ROWS_AT_ONCE):
        rows = [
            same
            | {"request_id": f"{number:032}", "time": start + number * 10**6, "reply": "Hello."}
            | {"shop_id": "a", "conversation_id": str(number // 3), "score": draw.random() ** 0.2}
            | {"query": {"turns": [{"role": "user", "text": sentence(draw)}], "about": {}}}
            | {"satisfied": draw.choice([False, True, *[None] * 18])}
            for number in range(first, first + _ROWS_AT_ONCE)
        ]
        with queue.database.transaction(flushed=False) as connection:
            connection.execute(requests.insert(), rows)
    examples = [item(sentence(draw), None, "example", label="price") for _ in range(_EXAMPLES)]
    queue.replace([*(item(sentence(draw), rank) for rank in range(_QUEUED)), *examples], 0)
    labels.add("file", [(item(sentence(draw)), "stock") for _ in range(_LABELS)], "someone")


@contextmanager
def timed(times: list[tuple[float, float]]) -> Iterator[None]:
    """Notes the time by the clock, and the processor time of the server and the browser."""

    def used() -> float:
        return sum(sum(each.cpu_times()[:4]) for each in psutil.Process().children(recursive=True))

    before, started = used(), time.perf_counter()
    yield
    times.append((time.perf_counter() - started, used() - before))


def time_page(client: httpx.Client) -> None:
    opening, labelling = [], []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.add_init_script("sessionStorage.reviewer = 'someone'")
        for _ in range(5):
            time.sleep(3)  # so that each opening pays for a top-up
            with timed(opening):
                page.goto(str(client.base_url.join("/review")))
                page.wait_for_selector(_IDLE)
            for _ in range(4):
                press(page)
                with timed(labelling):
                    page.keyboard.press("1")
                    page.wait_for_selector(_IDLE)
    for name, times in (("Opening", opening), ("From a key to the next turn", labelling)):
        for kind, each in zip(("clock", "processor"), zip(*times, strict=True), strict=True):
            print(f"{name}, {kind}: median {statistics.median(each):.2f} s, most {max(each):.2f} s")


def time_fixes(bot: ChatBot) -> None:
    fixes, started = Fixes(bot.task.spec, Database(bot.task.spec.database)), time.process_time()
    fixes.refresh()
    print(f"Loading {_LABELS:,} labels: {time.process_time() - started:.2f} s of processor time")
    query = InterpretQuery.warm_ups()[0]
    seconds = min(timeit.repeat(lambda: fixes.intent_for(query), number=1_000)) / 1_000
    print(f"Looking a turn up in them: {seconds * 10**6:.1f} microseconds")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=1_000_000)
    parser.add_argument("--database", help="an empty database; SQLite by default")
    parser.add_argument("--keep", type=Path, help="a folder for the bot and its log, to use again")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bot = ChatBot(options.keep or Path(scratch, "bot"))
        if not bot.store.live():
            bot.log_days(range(7)).night(6)
        if options.database:
            bot.configure(serving={"database": options.database})
        if not review_of(bot.task.spec.database)[0].waiting():
            fill(bot.task.spec.database, options.requests)
        time_fixes(bot)
        with serving_process(bot, poll_seconds=1) as (_, client):
            time_page(client)


if __name__ == "__main__":
    main()
