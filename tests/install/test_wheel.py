"""What a user gets from `pip install`: the wheel, with the newest dependencies that it allows.

torch goes in first, at the tested version. pip's own settings say which build that is.
"""

import datetime as dt
import json
import os
import re
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import httpx
import pandas as pd
import pytest

from askahead.demo.bot import Bot
from askahead.demo.chats import day_of_chats

pytestmark = pytest.mark.wheel

ROOT = Path(__file__).parents[2]
*WEEK, NEXT_DAY = (dt.date(2026, 3, 2) + dt.timedelta(number) for number in range(8))
LEFT_OUT = {"PIP_CONSTRAINT", "PYTHONDONTWRITEBYTECODE", "PYTHONPATH", "VIRTUAL_ENV"}


def environment():
    """Nothing in it leads to the checkout, or to the environment that runs the tests."""
    kept = {name: value for name, value in os.environ.items() if name not in LEFT_OUT}
    path = [folder for folder in os.get_exec_path() if Path(folder) != Path(sys.executable).parent]
    return kept | {"PATH": os.pathsep.join(path), "HF_HUB_OFFLINE": "1"}


def call(*words, folder):
    done = subprocess.run(
        words, cwd=folder, env=environment(), capture_output=True, text=True, timeout=1_200
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def askahead(tmp_path_factory):
    """The installed command."""
    folder = tmp_path_factory.mktemp("install")
    # What an earlier build left in the checkout could supply a file that the wheel would lack.
    leftovers = shutil.ignore_patterns(".*", "*.egg-info", "__pycache__", "askahead-demo", "build")
    source = shutil.copytree(ROOT, folder / "source", ignore=leftovers)
    call(sys.executable, "-m", "build", "--wheel", "--outdir", folder, source, folder=folder)
    shutil.rmtree(source)
    (wheel,) = folder.glob("*.whl")

    call(sys.executable, "-m", "venv", "venv", folder=folder)
    pip = folder / "venv" / "bin" / "pip"
    torch = re.search(r"(?m)^torch==\S+", (ROOT / "constraints.txt").read_text())[0]
    for requirement in (torch, wheel):
        call(pip, "install", "--quiet", "--no-compile", requirement, folder=folder)
    print(call(pip, "freeze", folder=folder))  # shown with a failure, to tell what is new
    yield pip.with_name("askahead")
    shutil.rmtree(folder)  # it is large, and pytest would keep it for three runs


def first_night(askahead, folder, table, settings):
    """The version that goes live."""
    table.to_csv(folder / "shop.csv", index=False)
    call(askahead, "init", "shop.csv", folder=folder)
    with (folder / "askahead.yaml").open("a") as spec:
        spec.write(settings)
    night = json.loads(
        call(askahead, "run", "askahead.yaml", "--date", "latest", "--json", folder=folder)
    )
    assert (night["date"], night["outcome"]) == (str(WEEK[-1]), "promoted")
    assert night["live_version"] in Path(night["report"]).read_text()
    return night["live_version"]


def predict(askahead, folder, table):
    table.drop(columns="intent").to_csv(folder / "new.csv", index=False)
    call(askahead, "predict", "askahead.yaml", "new.csv", "--output", "out.csv", folder=folder)
    return pd.read_csv(folder / "out.csv")


@contextmanager
def served(askahead, folder):
    log = folder / "server.log"
    words = [askahead, "serve", "askahead.yaml", "--port=0", "--workers=2"]
    with log.open("w") as file:
        server = subprocess.Popen(words, cwd=folder, env=environment(), stdout=file, stderr=file)

    def wait_for(condition):
        deadline = time.monotonic() + 120
        while not (result := condition()):
            assert server.poll() is None, log.read_text()
            assert time.monotonic() < deadline, log.read_text()
            time.sleep(0.1)
        return result

    try:
        url = wait_for(lambda: re.search(r"(http://127\.0\.0\.1:\d+)\n", log.read_text()))[1]
        with httpx.Client(base_url=url, timeout=60, trust_env=False) as client:
            wait_for(lambda: client.get("/v2/health/ready").is_success)
            yield client
    finally:
        server.kill()
        server.wait()


def test_a_file_of_chats_becomes_a_served_model(askahead, tmp_path):
    chats = pd.concat(day_of_chats(date, 70) for date in WEEK)
    settings = "model: {preset: tiny, pretraining: {epochs: 1}}\ntraining: {epochs: 6}\n"
    version = first_night(askahead, tmp_path, chats, settings)

    new = day_of_chats(NEXT_DAY, 50)
    answers, asked = predict(askahead, tmp_path, new), new[new["role"] == "user"]
    assert list(answers["text"]) == list(asked["text"])
    assert (answers["intent_1"] == asked["intent"].to_numpy()).mean() > 0.8

    with served(askahead, tmp_path) as client:
        turns = [{"role": "user", "text": "is the red lamp in stock"}]
        reply = client.post("/v1/models/shop/interpret", json={"turns": turns})
        reply = reply.raise_for_status().json()
        assert (reply["version"], reply["intent"]) == (version, "stock")
        assert "<html" in client.get("/staff").raise_for_status().text


def test_a_log_of_requests_becomes_a_served_model(askahead, tmp_path):
    bot = Bot(users=300, seed=0)
    log = pd.concat(bot.day(date, 500, {"sale": "coupon_problem"})[0] for date in WEEK)
    settings = "model: {embedding_size: 16, hidden_sizes: [32], min_steps_per_epoch: 40}\n"
    version = first_night(askahead, tmp_path, log, settings)

    new, _ = bot.day(NEXT_DAY, 300, {"sale": "coupon_problem"})
    answers = predict(askahead, tmp_path, new)
    assert list(answers["request_id"]) == list(new["request_id"])
    led_by_the_sale, reached = answers["intent_1"] == "coupon_problem", new["sale"].notna()
    assert led_by_the_sale[reached].mean() > 0.8
    assert led_by_the_sale[~reached].mean() < 0.2

    with served(askahead, tmp_path) as client:
        features = new[reached].iloc[0][["tier", "region", "channel", "last_order", "sale"]]
        reply = client.post("/v1/models/shop/suggest", json={"features": features.to_dict()})
        reply = reply.raise_for_status().json()
        assert (reply["version"], len(reply["intents"])) == (version, 6)
        assert reply["intents"][0]["intent"] == "coupon_problem"
