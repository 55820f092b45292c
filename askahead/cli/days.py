"""The commands that set days aside, and that take them back."""

import datetime as dt
import shlex
import zoneinfo
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal

import typer

from askahead.cli.options import FirstDate, SpecPath, parse_range
from askahead.cli.releases import Reason, changing
from askahead.errors import Refusal
from askahead.records.exclusions import Ruling
from askahead.registry.memories import Memories
from askahead.registry.set_aside import SetAside
from askahead.registry.store import Store
from askahead.registry.versions import stored_versions
from askahead.reports.days_aside import DaysAside, describe_learning
from askahead.runners.console import stdout
from askahead.spec.base import Spec
from askahead.tasks.lookup import load_task

LastDate = Annotated[
    str | None, typer.Option("--to", help="The last date, YYYY-MM-DD.", show_default="--from")
]

_EARLIEST = dt.date(1900, 1, 1)
_FURTHEST_AHEAD = dt.timedelta(366)
_LONGEST_REASON = 1_000


def exclude(
    spec_path: SpecPath, first: FirstDate, last: LastDate = None, reason: Reason = None
) -> None:
    """Leave days out of every later night, such as days with wrong labels. Needs --reason."""
    spec = load_task(spec_path).spec
    ruling = _ruling("exclude", spec, first, last, reason)
    if not ruling.reason:
        raise Refusal("Say why these days are excluded, with `--reason WHY`. It is for the audit.")
    count = (ruling.last - ruling.first).days + 1
    days = {ruling.first + dt.timedelta(offset) for offset in range(count)}
    in_use = days.difference(SetAside(Store(spec)).among(days))
    store = _add(spec, ruling)
    stdout.print(f"Excluded {ruling.span}. Later nights leave out those rows.")
    if ruling.last > _today(spec):
        stdout.print(f"That includes days still to come: nothing is learned up to {ruling.last}.")
    for sentence in _consequences(spec, store, ruling, spec_path):
        stdout.print(sentence)
    if (memory := Memories(store).current()) and any(day <= memory.date for day in in_use):
        stdout.print(
            "Until the next night, the memory that servers read may still hold their labels. To "
            f"renew it now, run `askahead run {shlex.quote(str(spec_path))} --date {memory.date}`."
        )


def include(
    spec_path: SpecPath, first: FirstDate, last: LastDate = None, reason: Reason = None
) -> None:
    """Take back days that are excluded or suspect, and vouch for their labels."""
    spec = load_task(spec_path).spec
    ruling = _ruling("include", spec, first, last, reason)
    _add(spec, ruling)
    stdout.print(
        f"Included {ruling.span}. Later nights use those rows, and do not suspect their labels."
    )
    if ruling.last > ruling.at.date():
        stdout.print(f"The labels of days after {ruling.at.date()} will be checked as usual.")


def _ruling(
    action: Literal["exclude", "include"],
    spec: Spec,
    first: str,
    last: str | None,
    reason: str | None,
) -> Ruling:
    start, end = parse_range(first, first if last is None else last, "days")
    if start < _EARLIEST:
        raise Refusal(f"{start} is before the first row of any log. Check the year.")
    if end > _today(spec) + _FURTHEST_AHEAD:
        raise Refusal(f"{end} is more than a year from now. Check the year.")
    if len(reason := (reason or "").strip()) > _LONGEST_REASON:
        raise Refusal(f"--reason is longer than {_LONGEST_REASON:,} characters. Shorten it.")
    return Ruling(action=action, first=start, last=end, reason=reason)


def _add(spec: Spec, ruling: Ruling) -> Store:
    with changing(spec) as store:
        store.create()  # no night may have run yet
        SetAside(store).add_ruling(ruling)
    return store


def _today(spec: Spec) -> dt.date:
    return dt.datetime.now(zoneinfo.ZoneInfo(spec.timezone)).date()


def _consequences(spec: Spec, store: Store, ruling: Ruling, spec_path: Path) -> Iterator[str]:
    """Name the versions in use, or in waiting, that learned from the days, and what comes next."""
    path, versions = shlex.quote(str(spec_path)), stored_versions(spec, store)
    affected = [
        (each, days)
        for role in ("live", "canary", "pending")
        for each in versions
        if each.role == role and (days := each.learned_from(ruling.covers))
    ]
    if not affected:
        yield "No live, canary or pending version learned from them."
    for each, days in affected:
        learned = describe_learning(each, days)
        if each.role == "canary":
            yield f"{learned}, and is in a canary. Stop it with `askahead canary stop {path}`."
        elif each.role == "pending":
            yield f"{learned}, and is pending. It is best not promoted."
        else:
            waits = spec.release.approval == "manual" or store.pointer().is_held
            then = "waits for `askahead promote`" if waits else "goes live"
            yield (
                f"{learned}, and is live. The next night retrains without those rows, and its "
                f"candidate {then} if it passes the gate."
            )
            aside = DaysAside.of(store)
            earlier = (v for v in versions if v.state == "superseded" and v.standing.is_cleared)
            if clean := next((v for v in earlier if not v.learned_from(aside.holds)), None):
                yield (
                    "To go back now to a version that did not learn from them, run "
                    f"`askahead promote {path} {clean.version}`."
                )
