"""The step that stores a judged candidate as a version and, if it passed, makes it live."""

from pathlib import Path

from askahead.night.candidate_profile import FILES_FOLDER, SUMMARY_FILE, ProfileSummary
from askahead.night.context import StepContext, pipeline_step
from askahead.records.drift import Decision
from askahead.records.evaluation import CANDIDATE, Evaluation, Verdict
from askahead.records.manifest import Manifest
from askahead.records.pointer import AuditEntry, Pointer
from askahead.registry.promotion import update_pointer, verify
from askahead.registry.store import Store, version_of
from askahead.reports.site import update_site
from askahead.spec.release import ReleaseSettings

_ONLY_CLICKS = "only clicks could judge it against the live model"


@pipeline_step("deploy")
def run(
    step: StepContext, decision: Path, bundle: Path, profile: Path, evaluation: Path, verdict: Path
) -> None:
    """Store the candidate even if it was rejected, so that someone can look into it."""
    run_id, passed = step.night.run_id, Verdict.load(verdict).passed
    summary = ProfileSummary.load(profile / SUMMARY_FILE)
    scores = Evaluation.load(evaluation)
    manifest = Manifest(
        version=version_of(summary.date, run_id),
        run_id=run_id,
        **dict(summary),
        forgotten_entries=step.record.forgotten_entries,
        fingerprint=step.spec.fingerprint,
        intent_changes=step.spec.intents,
        passed_gate=passed,
        trial=step.record.trial is not None,
        trial_settings=step.record.trial,
        metrics=scores.metrics[CANDIDATE],
        anchor=scores.next_anchor,
        uses_memory=step.task.load_memory is not None,
    )
    files = [*bundle.iterdir(), *(profile / FILES_FOLDER).iterdir()]
    step.store.add_version(manifest, sorted(files))
    version = step.record.candidate_version = manifest.version
    may_ship = passed and not manifest.trial
    if may_ship:
        step.record.held_because = release(
            step.store, version, Decision.load(decision), run_id, step.spec.release
        )
    is_live = may_ship and not step.record.held_because
    step.say(f"{version} is {'live' if is_live else 'stored, but not live'}")
    if any(entry.run_id == run_id for entry in step.store.pointer().audit):
        step.runs.save(step.record)
        update_site(step.spec, step.store)  # the run may be killed before its report step


def release(
    store: Store, version: str, decision: Decision, run_id: str, settings: ReleaseSettings
) -> str | None:
    """Make a passing version live, or else return the reason that it must wait.

    It replaces only the model that it was compared with. A run never trains when the live model has
    a later date, so a backfill cannot displace a newer model.
    """

    def plan(pointer: Pointer) -> AuditEntry | None:
        is_retry = any(entry.run_id == run_id for entry in pointer.audit)
        if is_retry or _obstacle(pointer, version, decision, settings):
            return None
        entry = AuditEntry(
            version=version, previous=pointer.version, run_id=run_id, reason=decision.reason
        )
        if decision.needs_canary:
            return entry.model_copy(update={"action": "canary", "share": settings.canary_share})
        return entry

    verify(store, version)  # check the stored copy, which is what will be served
    update_pointer(store, plan)
    pointer = store.pointer()
    made = {entry.action for entry in pointer.audit if entry.run_id == run_id}
    if "canary" in made:
        return (
            f"{_ONLY_CLICKS}, so it goes to a canary first, on {settings.canary_share:.0%} of users"
        )
    return (
        None
        if made
        else _obstacle(pointer, version, decision, settings) or "the live model changed"
    )


def _obstacle(
    pointer: Pointer, version: str, decision: Decision, settings: ReleaseSettings
) -> str | None:
    if pointer.objection_to(version):
        return "a person turned it down"
    if pointer.version != decision.live_version:
        return "another model went live while it trained"
    if settings.approval == "manual":
        return "`release.approval` is manual, so it waits for `askahead promote`"
    if pointer.is_held:
        return "after a rollback every candidate waits for `askahead promote`"
    if decision.needs_canary and pointer.canary:
        return f"{_ONLY_CLICKS}, and another canary is running"
    return None
