"""The demo's scenario, day by day. The pipeline is told none of it, and sees only the logs."""

import datetime as dt
import shutil
from importlib import resources
from pathlib import Path

from askahead.demo.bot import Bot
from askahead.demo.chats import day_of_chats
from askahead.errors import Refusal

_FIRST_DAY = dt.date(2026, 3, 2)
_FIRST_NIGHT, _ORDINARY, _LAUNCH, _BAD_LABELS, _SHORTCUT = (
    dt.date(2026, 3, day) for day in range(15, 20)
)
_STORY = {
    _FIRST_NIGHT: "Two weeks of logs, and no model yet.",
    _ORDINARY: "An ordinary day.",
    _LAUNCH: "The winter sale ends, and a wallet is launched.",
    _BAD_LABELS: "A faulty export writes 'other' over 40% of the labels.",
}
_SHORTCUT_STORY = {_SHORTCUT: "To save time, someone cuts the training window to three days."}
_CHAT_STORY = {_FIRST_NIGHT: "The same shop's chats, and no model to interpret them yet."}
STORIES = {"demo.yaml": _STORY, "demo_short.yaml": _SHORTCUT_STORY, "demo_chat.yaml": _CHAT_STORY}
"""For each spec's file name, the caption of each night that the demo runs."""

_ROWS_A_DAY = 800
_CHATS_A_DAY = 40
_MARKER = ".askahead-demo"
_LOGS = ("requests", "events", "turns")


def set_up(folder: Path) -> None:
    """Write the demo's logs and specs, replacing those of an earlier demo."""
    try:
        _clear(folder)
        _write_logs(folder)
        for name in STORIES:
            spec = resources.files(__package__).joinpath(name)
            (folder / name).write_bytes(spec.read_bytes())
    except OSError as error:
        raise Refusal(
            f"{folder} cannot be written: {error.strerror}. Choose another folder with `--dir`."
        ) from error


def _clear(folder: Path) -> None:
    if (folder / _MARKER).exists():
        for made_by_demo in (*_LOGS, "store/demo", "store/demo-chat"):
            shutil.rmtree(folder / made_by_demo, ignore_errors=True)
    elif taken := [name for name in (*_LOGS, "store", *STORIES) if (folder / name).exists()]:
        raise Refusal(
            f"{folder / taken[0]} exists, and the demo would overwrite it. "
            "Choose another folder with `--dir`."
        )
    for name in _LOGS:
        (folder / name).mkdir(parents=True, exist_ok=True)
    (folder / _MARKER).touch()


def _write_logs(folder: Path) -> None:
    bot = Bot(users=1_500, seed=0)
    for days in range((_SHORTCUT - _FIRST_DAY).days + 1):
        date = _FIRST_DAY + dt.timedelta(days)
        campaign = (
            {"winter_sale": "coupon_problem"} if date < _LAUNCH else {"wallet": "payment_help"}
        )
        requests, events = bot.day(date, _ROWS_A_DAY, campaign)
        if date == _BAD_LABELS:
            requests.loc[requests.sample(frac=0.4, random_state=0).index, "intent"] = "other"
        requests.to_csv(folder / "requests" / f"{date}.csv", index=False)
        events.to_csv(folder / "events" / f"{date}.csv", index=False)
        if date <= _FIRST_NIGHT:
            day_of_chats(date, _CHATS_A_DAY).to_csv(folder / "turns" / f"{date}.csv", index=False)
