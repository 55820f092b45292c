"""Applies the spec's renamed and retired intents to the store, and finds mistyped names."""

from askahead.common.wording import nearest_name, quoted
from askahead.data.intent_tree import TREE_FILE, IntentTree
from askahead.data.snapshot import Snapshot
from askahead.night.context import StepContext
from askahead.registry.intent_changes import IntentRecord
from askahead.registry.store import Store

_MOST_NAMED = 5


def live_intents(store: Store) -> list[str]:
    """The intents of the live model, under the names that it was trained with."""
    if not (version := store.pointer().version):
        return []
    with store.bundle(version, only=TREE_FILE) as bundle:
        return IntentTree.load(bundle / TREE_FILE).intents


def apply_changes(step: StepContext, snapshot: Snapshot) -> str | None:
    """Tell the servers of the changes, before any version or memory has the new names.

    Returns a warning if a name has never matched anything.
    """
    changes, record = step.spec.intents, IntentRecord(step.store)
    intents = {*snapshot.examples.column("intent").drop_null().unique().to_pylist()}
    met = [*snapshot.info.changed_names, *changes.rename.values()]
    record.apply(changes, [*met, *(live_intents(step.store) if changes else ())], intents)
    matched = {*record.read().matched}
    unmatched = [name for name in (*changes.rename, *changes.retire) if name not in matched]
    sentences = [
        f"`intents.{'rename' if name in changes.rename else 'retire'}` has {quoted(name)}, which "
        f"is neither a label nor an intent of the live model. "
        f"{nearest_name(name, intents | matched)}".rstrip()
        for name in unmatched[:_MOST_NAMED]
    ]
    if rest := unmatched[_MOST_NAMED:]:
        sentences.append(f"The same goes for {len(rest):,} more.")
    return " ".join(sentences) or None
