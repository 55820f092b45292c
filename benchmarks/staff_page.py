"""Times a shop's imports, exports, searches and page, and what other clients notice of them.

python -m benchmarks.staff_page [--products 50000] [--formats csv xlsx] [--database POSTGRESQL_URL]

The products are simulated. While each step runs, one client checks the server's health and another
chats, each 50 times a second. The first row has their slowest replies with nothing else going on.
"""

import argparse
import shutil
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import partial
from pathlib import Path

import psutil
from playwright.sync_api import sync_playwright

from testkit.chat_bot import ChatBot
from testkit.server import post, serving_process
from testkit.staff import Staff, catalogue

_ANSWERS = 300
_PAUSE_SECONDS = 0.02


def slowest_until(done: Future, request: Callable[[], object]) -> float:
    slowest = 0.0
    while True:
        started = time.perf_counter()
        request()
        slowest = max(slowest, time.perf_counter() - started)
        if wait([done], _PAUSE_SECONDS).done:
            return slowest


def processor_seconds() -> float:
    return sum(sum(each.cpu_times()[:2]) for each in psutil.Process().children(recursive=True))


def timed(staff: Staff, name: str, step: Callable[[], object]) -> object:
    def health() -> None:
        staff.client.get("/v2/health/live").raise_for_status()

    def chat() -> None:
        ids = {"shop_id": "b", "conversation_id": str(time.time_ns())}
        post(staff.client, "/v1/chat", **ids, text="how much is the red lamp")

    with ThreadPoolExecutor() as pool:
        done, started = Future(), time.perf_counter()
        others = [pool.submit(slowest_until, done, request) for request in (health, chat)]
        try:
            result, seconds = step(), time.perf_counter() - started
        finally:
            done.set_result(None)
    waits = " | ".join(f"{1000 * each.result():.0f} ms" for each in others)
    print(f"| {name} | {seconds:.2f} s | {waits} |", flush=True)
    return result


def measure(staff: Staff, products: int, formats: list[str]) -> None:
    step, content = partial(timed, staff), catalogue(products)
    answers = "".join(f"intent {n},The {{Name}} costs {{Price (EUR)}}.\n" for n in range(_ANSWERS))
    staff.load("answers.csv", f"intent,answer\n{answers}")
    print(f"{products:,} products, {len(content) / 1e6:.1f} MB")
    print("| step | time | slowest health check | slowest chat turn |\n|---|---|---|---|")
    step("nothing", partial(time.sleep, 1))
    step("import CSV, all new", partial(staff.load, "products.csv", content))
    step("import CSV, all changed", partial(staff.load, "products.csv", catalogue(products, 1)))
    for name in (f"products.{each}" for each in formats):
        file = step(f"export {name}", partial(staff.export, name))
        step(f"preview {name}", partial(staff.load, name, file, preview=True))
    step("search", partial(staff.get, "tables/products", search=f"grun {products - 1}"))
    step("last page", partial(staff.get, "tables/products", offset=products - 20))
    step("save a product", partial(staff.put, "products/new", facts={"Name": "Rug"}))
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.add_init_script("sessionStorage.shop = 'a'")

        def open_page() -> None:
            page.goto(str(staff.client.base_url.join("/staff")))
            for table in ("answers", "products"):
                page.wait_for_selector(f"#{table} li", state="attached")

        open_page()  # the browser is still starting
        started, used = time.perf_counter(), processor_seconds()
        open_page()
        print(
            f"Opening the page: {time.perf_counter() - started:.2f} s, and "
            f"{processor_seconds() - used:.2f} s of processor time in the server and the browser"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--products", type=int, default=50_000)
    parser.add_argument("--formats", nargs="*", default=["csv", "xlsx"])
    parser.add_argument("--database", help="an empty PostgreSQL database; by default, SQLite")
    parser.add_argument("--keep", type=Path, help="a folder in which the trained bot is kept")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        bot = ChatBot(options.keep or Path(folder))
        if not bot.store.live():
            bot.log_days(range(7)).night(6)
        bot.configure(serving={"database": options.database or f"{folder}/askahead.db"})
        with serving_process(bot, poll_seconds=1) as (_, client):
            measure(Staff(client), options.products, options.formats)


if __name__ == "__main__":
    main()
