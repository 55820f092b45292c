"""The command that lists the stored versions."""

import datetime as dt
import json
from typing import Annotated

import typer
from rich.text import Text

from askahead.cli.options import AsJson, SpecPath
from askahead.cli.terminal import show_warning
from askahead.common.wording import day_ranges
from askahead.night.opening import parse_date
from askahead.registry.store import Store
from askahead.registry.versions import StoredVersion, stored_versions
from askahead.reports.days_aside import DaysAside
from askahead.runners.console import printable, stdout
from askahead.tasks.lookup import load_task

_STYLES = {
    "live": "bold green",
    "canary": "bold magenta",
    "pending": "magenta",
    "trial": "cyan",
    "rejected": "yellow",
    "damaged": "bold red",
}


def versions(
    spec_path: SpecPath,
    trained_on: Annotated[
        str | None,
        typer.Option(metavar="DATE", help="List only those that learned from this day."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List the stored versions, newest first, with their states and the days they learned from."""
    spec = load_task(spec_path).spec
    day = None if trained_on is None else parse_date(trained_on, "--trained-on")
    store = Store(spec)
    everything, aside = stored_versions(spec, store, verified=True), DaysAside.of(store)
    listed = [each for each in everything if day is None or day in each.days]
    for each in everything:
        if each.state == "damaged" and (each in listed or not each.manifest):
            show_warning(each.damage or "")
    if aside.damage:
        show_warning(aside.damage)
    if as_json:
        print(json.dumps([_public(each, aside) for each in listed]))
        return
    if not everything:
        stdout.print("No version is stored. Train one with `askahead run`.")
    elif not listed:
        stdout.print(f"No stored version learned from {day}.")
    for each in listed:
        state = Text(f"{each.state.replace('_', ' '):<11}", _STYLES.get(each.state, "dim"))
        stdout.print(f"{printable(each.version)} ", state, _lineage(each, aside))
        if each.role == "trial" or (each.standing.change and not each.standing.is_cleared):
            stdout.print(Text(f"  {printable(each.standing.sentence)}", "dim"))
    if any(each.lineage_is_inferred for each in listed):
        stdout.print(
            "Versions from before 0.2 recorded no days. Theirs are inferred from "
            "`training.window_days`, and may include days that had no rows."
        )


def _lineage(each: StoredVersion, aside: DaysAside) -> str:
    parts = [f"learned from {day_ranges(each.days) or 'no dated rows'}"]
    if not each.manifest:
        parts = ["its days are unknown"]
    elif each.lineage_is_inferred:
        parts[0] += " (inferred)"
    if days := each.learned_from(aside.holds):
        parts.append(f"now set aside: {day_ranges(days)}")
    if each.state == "damaged" and each.role in ("live", "canary"):
        parts.append(f"it is the {each.role} version")
    return "; ".join(parts)


def _public(each: StoredVersion, aside: DaysAside) -> dict[str, object]:
    manifest, standing = each.manifest, each.standing
    digests: dict[dt.date, str] = (manifest and manifest.days) or {}
    return {
        "version": each.version,
        "state": each.state,
        "date": manifest and str(manifest.date),
        "run_id": manifest and manifest.run_id,
        "passed_gate": manifest and manifest.passed_gate,
        "trial": bool(manifest and manifest.trial),
        "origin": manifest.origin.store if manifest and manifest.origin else None,
        "explanation": standing.sentence,
        "last_change": standing.change and standing.change.public(),
        "needs_override": standing.needs_override,
        "metrics": manifest and manifest.metrics,
        "days": {str(day): digests.get(day) for day in sorted(each.days)},
        "days_inferred": each.lineage_is_inferred,
        "days_set_aside": [str(day) for day in each.learned_from(aside.holds)],
        "damage": each.damage,
    }
