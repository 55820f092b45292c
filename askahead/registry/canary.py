"""Promotes or withdraws a canary, once its users' feedback is conclusive."""

import datetime as dt
from typing import Literal

from askahead.database.log import Log
from askahead.errors import some_of
from askahead.records.evaluation import title_of
from askahead.records.pointer import Actor, AuditEntry, Canary, Pointer
from askahead.registry.ab_test import Experiment, Lead, compare_arms
from askahead.registry.intent_changes import IntentRecord
from askahead.registry.lineage import days_learned
from askahead.registry.set_aside import SetAside
from askahead.registry.standing import standing_of
from askahead.registry.store import Store
from askahead.spec.base import Spec

Ending = tuple[Literal["promote", "withdraw"], str]


def measure(log: Log, store: Store, pointer: Pointer, canary: Canary) -> Experiment:
    """Compare the canary with the live version, on the requests in the server's log."""
    arms = log.outcomes(canary.experiment, IntentRecord(store).read().current)
    return compare_arms(arms.get(pointer.version or "", []), arms.get(canary.version, []))


def resolve_canary(
    spec: Spec, metric: str, store: Store, log: Log, actor: Actor = "server"
) -> AuditEntry | None:
    """End the canary if its result is in, and return the audit entry that ended it.

    Both the server and the nightly run call this.
    """
    pointer = store.pointer()
    if not (canary := pointer.canary):
        return None
    age = dt.datetime.now(dt.UTC) - canary.measured_since
    ending = conclusion(spec, metric, measure(log, store, pointer, canary), age)
    if not ending:
        return None
    action, reason = ending
    learned = days_learned(store.manifest(canary.version), spec) if action == "promote" else ()
    if wrong := SetAside(store).among(learned):
        days = some_of(map(str, wrong))
        action, reason = "withdraw", f"It learned from days that are now set aside: {days}."
    if action == "promote" and _needs_a_person(spec, store, pointer, canary.version):
        return None
    entry = AuditEntry(
        action=action,
        version=canary.version,
        previous=pointer.version,
        reason=reason,
        by="canary",
        actor=actor,
    )
    return entry if store.move_pointer(entry, pointer) else None


def _needs_a_person(spec: Spec, store: Store, pointer: Pointer, version: str) -> bool:
    if spec.release.approval == "manual" or pointer.is_held:
        return True
    return store.manifest(version).trial or standing_of(store, pointer, version).needs_override


def conclusion(spec: Spec, metric: str, experiment: Experiment, age: dt.timedelta) -> Ending | None:
    """Return the action that ends the canary and the reason for it, or None to keep it running."""
    leads = {name: experiment.metrics[name] for name in (metric, "satisfaction")}
    bounds = {
        name: (lead.low, lead.high)
        for name, lead in leads.items()
        # Two rates of zero mean that no feedback comes, and not that the arms are alike.
        if lead.low is not None and lead.high is not None and (lead.live or lead.candidate)
    }
    days, margin = spec.release.canary_days, spec.gate.margin
    # Do not promote on one metric while the other looks worse, even on too few users.
    looks_sound = all(
        lead.candidate - lead.live >= -margin
        for lead in leads.values()
        if lead.candidate is not None and lead.live is not None
    )
    for name, (_, high) in bounds.items():
        if high < 0:
            return "withdraw", f"Clearly worse in {_against_live(name, leads[name])}."
    for name, (low, _) in bounds.items():
        if low > 0 and looks_sound:
            return "promote", f"Clearly better in {_against_live(name, leads[name])}."
    if age < dt.timedelta(days):
        return None
    if looks_sound and any(low >= -margin for low, _ in bounds.values()):
        return (
            "promote",
            f"After {days:g} days, it was shown to be within {margin:g} of the live model.",
        )
    return "withdraw", f"After {days:g} days, it was not shown to be as good as the live model."


def _against_live(metric: str, lead: Lead) -> str:
    return (
        f"{title_of(metric)} than the live model: {lead.candidate:.1%} against {lead.live:.1%} "
        f"(the difference is between {lead.low:+.1%} and {lead.high:+.1%})"
    )
