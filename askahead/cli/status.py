"""The command that shows what is live, what is set aside, and how the last runs went."""

import json
import shlex
from collections.abc import Iterator

from askahead.cli.options import AsJson, SpecPath
from askahead.cli.terminal import metrics_line, outcome_lines, show_warning
from askahead.common.wording import counted, day_ranges
from askahead.records.audit_sentences import command_to_lift, describe_hold
from askahead.records.drift_sentences import MOST_SIGNALS_DESCRIBED
from askahead.records.hindsight import retell
from askahead.records.label_sentences import describe_remedies, describe_sign
from askahead.records.pointer import Pointer
from askahead.records.run import RunRecord
from askahead.registry.memories import Memories
from askahead.registry.runs import REPORT_FILE, Runs
from askahead.registry.standing import standing_of
from askahead.registry.store import Store
from askahead.registry.versions import newest_pending, stored_version
from askahead.reports.days_aside import DaysAside
from askahead.reports.headlines import change_since, still_waits
from askahead.runners.console import printable, stdout
from askahead.spec.base import Spec
from askahead.tasks.lookup import load_task

_NIGHTS_SHOWN, _TRIALS_SHOWN = 10, 5
_DAYS_SHOWN = 5


def status(spec_path: SpecPath, as_json: AsJson = False) -> None:
    """Show the live version, the days that are set aside, and the last runs."""
    from askahead.night.conclusion import finalize_run, outcome_of

    spec = load_task(spec_path).spec
    store = Store(spec)
    pointer, runs = store.shown_pointer(), Runs(store)
    live = store.manifest(pointer.version) if pointer.version else None
    damaged = runs.strays()
    records = list(_last_runs(runs, damaged))
    for key in damaged:
        show_warning(runs.describe_damage(key))
    reports = [runs.locate(r.run_id, REPORT_FILE) if r.outcome else None for r in records]
    for record in records:
        if record.is_abandoned or (not record.outcome and outcome_of(record, pointer)):
            finalize_run(record, pointer)
    aside = DaysAside.of(store)
    if aside.damage:
        show_warning(aside.damage)

    candidates = {
        version: standing_of(store, pointer, version)
        for record in records
        if (version := record.candidate_version)
    }

    if as_json:
        fields = {"run_id", "date", "outcome", "candidate_version"}
        listed = [
            record.model_dump(mode="json", include=fields)
            | {"trial": bool(record.trial)}
            | {"drifted": record.drifted, "explanation": record.explanation, "report": report}
            | {
                "candidate_state": (now := candidates.get(record.candidate_version or ""))
                and now.state
            }
            for record, report in zip(records, reports, strict=True)
        ]
        summary = {
            "name": spec.name,
            "live_version": pointer.version,
            "live_metrics": live.metrics if live else None,
            "memory": memory.name if (memory := Memories(store).current()) else None,
            "canary": pointer.canary.model_dump(mode="json") if pointer.canary else None,
            "hold": pointer.hold and pointer.hold.public(),
            "pending_version": newest_pending(store, pointer),
            "runs": listed,
            "audit": [entry.public() for entry in pointer.audit],
            "suspect_days": [str(day) for day in aside.suspect_days],
            "exclusions": [ruling.model_dump(mode="json") for ruling in aside.exclusions.audit],
        }
        print(json.dumps(summary))
        return

    path = shlex.quote(str(spec_path))
    for line in (*_releases(spec, store, pointer, aside, path), *_days_aside(aside, path)):
        stdout.print(printable(line))
    last_night = next((record for record in records if not record.trial), None)
    for record in records:
        # Only the newest night is told in full, so that ten of them fit on a screen.
        most = MOST_SIGNALS_DESCRIBED if record is last_night else 1
        outcome, candidate = record.outcome or "unfinished", record.candidate_version
        now = candidates.get(candidate or "")
        sentences = retell(record, most, None, still_waits=still_waits(now))
        if now and change_since(record.outcome, now):
            sentences.append(f"Since then: {now.sentence}")
        stdout.print(outcome_lines(record.date, outcome, sentences, candidate, indent=2))
    if report := next(filter(None, reports), None):
        stdout.print(f"Last report: {report}")


def _last_runs(runs: Runs, damaged: list[str]) -> Iterator[RunRecord]:
    """The last nights, and the last few trials among them, newest first."""
    nights = trials = 0
    for record in runs.newest_first(damaged):
        nights, trials = nights + (not record.trial), trials + bool(record.trial)
        if not record.trial or trials <= _TRIALS_SHOWN:
            yield record
        if nights == _NIGHTS_SHOWN:
            return


def _releases(
    spec: Spec, store: Store, pointer: Pointer, aside: DaysAside, path: str
) -> Iterator[str]:
    if hold := pointer.hold:
        yield describe_hold(hold)
        yield f"  To lift the hold and keep the live version, run `{command_to_lift(hold, path)}`."
    pending = newest_pending(store, pointer)
    if pointer.version:
        metrics = metrics_line(store.manifest(pointer.version).metrics)
        yield f"{spec.name}: {pointer.version} is live. On its holdout: {metrics}"
        live = standing_of(store, pointer, pointer.version)
        if not hold and live.change and not live.change.run_id:  # a night's own line is below
            yield f"  {live.sentence}"
    else:
        yield f"{spec.name}: no model is live." + " Train one with `askahead run`." * (not pending)
    if memory := Memories(store).current():
        yield f"The memory {memory.name} is current. It holds the data up to {memory.date}."
    elif pointer.version and store.manifest(pointer.version).uses_memory:
        yield "There is no memory, so the model does worse. The next night writes one."
    if pointer.in_canary:
        yield standing_of(store, pointer, pointer.in_canary).sentence
    waiting = standing_of(store, pointer, pending) if pending else None
    if waiting and (command := waiting.next_command(path)):
        yield waiting.sentence
        yield f"  To ship it, run `{command}`."
    else:
        pending = None
    for version in filter(None, [pointer.version, pointer.in_canary, pending]):
        if warning := aside.warning_about(stored_version(spec, store, pointer, version)):
            yield warning


def _days_aside(aside: DaysAside, path: str) -> Iterator[str]:
    for each in aside.suspect[-_DAYS_SHOWN:]:
        yield f"The labels of {each.day} are set aside as suspect. {describe_sign(each)}"
    if earlier := aside.suspect_days[:-_DAYS_SHOWN]:
        yield f"So are the labels of {day_ranges(earlier)}."
    if aside.suspect:
        remedies = describe_remedies(aside.suspect_days, path)
        yield from (f"  {remedy}" for remedy in remedies)
    if unlisted := aside.exclusions.audit[:-_DAYS_SHOWN]:
        yield f"{counted(len(unlisted), 'earlier change')} to the excluded days: see `--json`."
    for ruling in aside.exclusions.audit[-_DAYS_SHOWN:]:
        when, why = f"{ruling.at:%Y-%m-%d %H:%M} UTC", ruling.reason or "no reason was given"
        yield f"{ruling.by} {ruling.action}d {ruling.span} at {when}: {why}"
