"""The commands that change which version is live, or in a canary."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from askahead.cli.options import AsJson, SpecPath
from askahead.cli.terminal import show_warning
from askahead.errors import AskaheadError, Refusal
from askahead.night.trial import settings_to_adopt
from askahead.records.evaluation import title_of
from askahead.records.manifest import Manifest
from askahead.registry import promotion
from askahead.registry.intent_changes import IntentRecord
from askahead.registry.store import Store
from askahead.registry.versions import stored_version
from askahead.reports.days_aside import DaysAside
from askahead.runners.console import stderr, stdout
from askahead.spec.base import Spec
from askahead.tasks.lookup import load_task
from askahead.tracking.updating import OUT_OF_DATE, update_mlflow

Version = Annotated[
    str, typer.Argument(metavar="VERSION", help="A version, as `askahead versions` lists it.")
]
Reason = Annotated[str | None, typer.Option(help="The reason, for the audit log.")]
Override = Annotated[
    bool,
    typer.Option(
        "--override", help="Go ahead although the gate or a person said no. Needs --reason."
    ),
]

canary = typer.Typer(no_args_is_help=True, help="Try a version on a fraction of the users.")


@contextmanager
def changing(spec: Spec) -> Iterator[Store]:
    """Yield the store for a change, and then update the report site and MLflow."""
    from askahead.reports.site import update_site

    yield (store := Store(spec))
    if trouble := update_site(spec, store):
        stderr.print(trouble)
    try:
        update_mlflow(spec)
    except AskaheadError as error:
        show_warning(f"{OUT_OF_DATE} {error}")


def _warn_of_days_aside(spec: Spec, store: Store, version: str) -> None:
    stored = stored_version(spec, store, store.pointer(), version)
    if warning := (aside := DaysAside.of(store)).warning_about(stored):
        is_due = stored.role == "live" and aside.needs_repair(stored)
        show_warning(warning + " The next night retrains without those rows." * is_due)


def _warn_of_other_settings(spec: Spec, manifest: Manifest) -> None:
    is_renamed = manifest.intent_changes.mapping != spec.intents.mapping
    if not is_renamed and (advice := settings_to_adopt(manifest, spec)):
        show_warning(advice)
    elif is_renamed or manifest.fingerprint != spec.fingerprint:
        what = "renamed or retired intents" if is_renamed else "model settings"
        show_warning(
            f"{manifest.version} was trained with other {what} than this spec has, so the next "
            "night retrains with the spec's. To keep the version's, put them into the spec."
        )


def promote(
    spec_path: SpecPath,
    version: Version,
    reason: Reason = None,
    override: Override = False,
    source: Annotated[
        Path | None,
        typer.Option("--from", metavar="OTHER_SPEC", help="Bring it from this spec's store."),
    ] = None,
) -> None:
    """Make a version live. Promoting the live version lifts the hold after a rollback."""
    from askahead.api import releasing

    task = load_task(spec_path)
    other = load_task(source).spec if source else None
    with changing(spec := task.spec) as store:
        was_held = store.pointer().is_held
        done = releasing.promote(task, version, reason, override=override, source=other)
    if not done.entry:
        stdout.print(f"{version} is live already, and releases are not on hold. Nothing changed.")
    elif done.entry.kind == "resume":
        stdout.print(f"{version} stays live. The hold on releases is lifted.")
    else:
        stdout.print(f"{version} is live." + " The hold on releases is lifted." * was_held)
        _warn_of_other_settings(spec, store.manifest(version))
    for warning in done.warnings:
        show_warning(warning)
    _warn_of_days_aside(spec, store, version)


def reject(
    spec_path: SpecPath,
    version: Version,
    reason: Annotated[str, typer.Option(metavar="WHY", help="The reason, for the audit log.")],
) -> None:
    """Turn down a version that is pending, a trial or in a canary."""
    with changing(load_task(spec_path).spec) as store:
        was_in_canary = store.pointer().in_canary == version
        entry = promotion.reject(store, version, reason)
    ending = ", and its canary is withdrawn" if was_in_canary else "" if entry else " already"
    stdout.print(f"{version} is rejected{ending}.")


def rollback(spec_path: SpecPath, reason: Reason = None) -> None:
    """Go back to the version that was live before."""
    with changing(spec := load_task(spec_path).spec) as store:
        entry = promotion.rollback(store, reason)
        IntentRecord(store).apply(spec.intents)  # a wrong rename is taken back with no night
    stdout.print(
        f"{entry and entry.version} is live. New candidates now wait for `askahead promote`."
    )
    if entry:
        _warn_of_days_aside(spec, store, entry.version)


@canary.command()
def start(
    spec_path: SpecPath,
    version: Version,
    share: Annotated[
        float | None,
        typer.Option(help="The fraction of users, such as 0.1.", show_default="from the spec"),
    ] = None,
    reason: Reason = None,
    override: Override = False,
) -> None:
    """Send a fraction of the users to a version, or change the running canary's fraction."""
    from askahead.api import releasing

    spec = (task := load_task(spec_path)).spec
    share = spec.release.canary_share if share is None else share
    if not 0 < share < 1:
        raise Refusal(f"--share {share:g} is not between 0 and 1. A tenth is 0.1.")
    with changing(spec) as store:
        done = releasing.start_canary(task, version, share, reason, override=override)
    stdout.print(f"{version} is in a canary, serving {share:.0%} of users.")
    if advice := settings_to_adopt(store.manifest(version), spec):
        show_warning(advice)
    for warning in done.warnings:
        show_warning(warning)
    _warn_of_days_aside(spec, store, version)


@canary.command()
def stop(spec_path: SpecPath, reason: Reason = None) -> None:
    """Stop the canary, and send all users to the live version."""
    with changing(load_task(spec_path).spec) as store:
        promotion.stop_canary(store, reason)
    stdout.print("The canary is withdrawn.")


@canary.command()
def report(spec_path: SpecPath, as_json: AsJson = False) -> None:
    """Compare the running canary, or else the last one, with the live version."""
    from rich.table import Table

    from askahead.database.connection import Database
    from askahead.database.log import Log
    from askahead.registry.canary import measure

    spec = load_task(spec_path).spec
    pointer = Store(spec).pointer()
    if not (during := pointer.last_with_canary()) or not during.canary:
        raise Refusal("No canary has run. Start one with `askahead canary start`.")
    found = measure(Log(Database(spec.database), spec.name), Store(spec), during, during.canary)
    if as_json:
        head = {"live": during.version, "candidate": during.canary.version}
        print(json.dumps(head | {"running": bool(pointer.canary)} | found.model_dump()))
        return
    state = f"is running on {during.canary.share:.0%} of users" if pointer.canary else "has ended"
    stdout.print(f"The canary of {during.canary.version} against {during.version} {state}.")
    table = Table("", "live", "candidate", "candidate minus live (always-valid interval)", box=None)
    for name, counts in (("users", found.users), ("requests", found.requests)):
        table.add_row(name, *(f"{count:,}" for count in counts.values()))
    for name, lead in found.metrics.items():
        rates = ("-" if rate is None else f"{rate:.1%}" for rate in (lead.live, lead.candidate))
        bounds = "too few users" if lead.low is None else f"{lead.low:+.1%} to {lead.high:+.1%}"
        table.add_row(title_of(name), *rates, bounds)
    stdout.print(table)
