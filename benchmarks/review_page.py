"""Times the review page in Chromium on a log of a million turns, and a reply that meets the fixes.

python -m benchmarks.review_page [--requests 1000000] [--database POSTGRESQL_URL] [--bot FOLDER]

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
from pathlib import Path

import httpx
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


def servers_seconds(client: httpx.Client) -> float:
    return float(client.get("/metrics").text.partition("\nprocess_cpu_seconds_total")[2].split()[0])


def time_page(client: httpx.Client) -> None:
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.add_init_script("sessionStorage.reviewer = 'someone'")
        opening, labelling, work = [], [], []
        for _ in range(5):
            time.sleep(2)  # so that each opening pays for a top-up
            before, started = servers_seconds(client), time.perf_counter()
            page.goto(str(client.base_url.join("/review")))
            page.wait_for_selector(_IDLE)
            opening.append(time.perf_counter() - started)
            work.append(servers_seconds(client) - before)
            for _ in range(4):
                press(page)
                started = time.perf_counter()
                page.keyboard.press("1")
                page.wait_for_selector(_IDLE)
                labelling.append(time.perf_counter() - started)
    for name, times in [
        ("Opening", opening),
        ("The server's processor time for that", work),
        ("From a key to the next turn", labelling),
    ]:
        print(f"{name}: median {statistics.median(times):.2f} s, slowest {max(times):.2f} s")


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
    parser.add_argument("--bot", type=Path, help="a trained ChatBot's folder, to copy")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "bot")
        bot = ChatBot(shutil.copytree(options.bot, folder) if options.bot else folder)
        if not options.bot:
            bot.log_days(range(7)).night(6)
        if options.database:
            bot.configure(serving={"database": options.database})
        fill(bot.task.spec.database, options.requests)
        time_fixes(bot)
        with serving_process(bot, poll_seconds=1) as (_, client):
            time_page(client)


if __name__ == "__main__":
    main()
