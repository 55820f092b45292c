"""Copies a version from one store to another, with the evidence for it."""

import json

from askahead.common.wording import day_ranges
from askahead.errors import Refusal
from askahead.records.audit_sentences import undone_by
from askahead.records.manifest import Manifest, Origin
from askahead.records.quotes import examples_in, without_examples
from askahead.records.run import Outcome, RunRecord
from askahead.registry.lineage import days_learned
from askahead.registry.promotion import require_stored
from askahead.registry.runs import SPEC_FILE, Runs
from askahead.registry.set_aside import SetAside
from askahead.registry.standing import standing_of
from askahead.registry.store import Store
from askahead.spec.base import Spec

_MAY_HOLD_SECRETS = ("serving", "cluster", "tracking")


def check_import(spec: Spec, source_spec: Spec, version: str) -> str | None:
    """Refuse a version that cannot be brought. Return what it needs an override for, if it does."""
    store, source = Store(spec), Store(source_spec)
    where = source.location
    if source_spec.task != spec.task:
        raise Refusal(
            f"{where} holds a model for `{source_spec.task}`, and this spec's task is "
            f"`{spec.task}`. Check `--from`."
        )
    if where == store.location:
        raise Refusal(f"Both specs name the store {where}. Leave out `--from`.")
    require_stored(source, version, f"The store {where}")
    manifest = source.manifest(version)
    if version not in store.versions():
        source.pointer().refuse_if_pruned(version)
        _evidence(source, manifest)
    elif store.manifest(version).files != manifest.files:
        raise Refusal(
            f"{store.location} has another version named {version}, with other files. "
            "Versions never change, so train a new one and promote that."
        )
    objection = _objection(source_spec, manifest)
    return objection and f"{version} {objection} in {where}."


def import_version(spec: Spec, source_spec: Spec, version: str) -> None:
    """Store another store's version in `spec`'s store, without making it live.

    The manifest is written last, so after a kill the version is whole or absent.
    """
    store, source = Store(spec), Store(source_spec)
    record = _evidence(source, manifest := source.manifest(version))
    with source.bundle(version) as bundle:
        store.create()
        settings = json.loads(Runs(source).read(record.run_id, SPEC_FILE) or "{}")
        kept = {key: value for key, value in settings.items() if key not in _MAY_HOLD_SECRETS}
        Runs(store).attach(record.run_id, SPEC_FILE, json.dumps(kept, indent=1).encode())
        Runs(store).save(record)
        is_anchored = manifest.anchor and manifest.anchor.version in store.versions()
        local = {
            "origin": Origin(store=source.location, objection=_objection(source_spec, manifest)),
            "anchor": manifest.anchor if is_anchored else None,
            # Each `store` has its own list of forgotten people, and training heeded only one.
            "forgotten_entries": manifest.forgotten_entries * (spec.store == source_spec.store),
        }
        store.add_version(manifest.model_copy(update=local), sorted(bundle.iterdir()))


def _objection(spec: Spec, manifest: Manifest) -> str | None:
    """What speaks against a version in its own store. It names nobody, since it is never edited."""
    store = Store(spec)
    standing = standing_of(store, store.shown_pointer(), manifest.version)
    if standing.objection:
        return f"was {undone_by(standing.objection)}"
    if standing.role == "withdrawn":
        return "was withdrawn from a canary"
    # The nights of the store that it goes to know nothing of those days, so would never repair it.
    days = SetAside(store).among(days_learned(manifest, spec))
    return standing.obstacle or (
        f"learned from {day_ranges(days)}, since set aside" if days else None
    )


def _evidence(source: Store, manifest: Manifest) -> RunRecord:
    """The run's record without its example texts, whose speakers only the source knows."""
    where, record = source.location, Runs(source).of_version(manifest)
    if not (record and record.verdict):
        raise Refusal(
            f"The record of the run that trained {manifest.version} is damaged or gone from "
            f"{where}, so it has no verdict to bring. Restore it from a backup, or train again."
        )
    record = without_examples(record, {*examples_in(record)})
    record.imported_from, record.candidate_version = where, manifest.version
    if not record.outcome:  # the run is still going on, or was killed after it stored the version
        judged: Outcome = "pending" if manifest.passed_gate else "rejected"
        record.outcome = "trial" if manifest.trial else judged
    return record
