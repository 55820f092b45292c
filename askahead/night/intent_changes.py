"""Applies the spec's renamed and retired intents to the store, and finds mistyped names."""

from collections.abc import Iterator

from askahead.common.wording import nearest, quoted
from askahead.data.intent_tree import TREE_FILE, IntentTree
from askahead.data.snapshot import Snapshot
from askahead.night.context import StepContext
from askahead.registry.intent_changes import IntentRecord
from askahead.registry.store import Store
from askahead.spec.intents import IntentChanges

_MOST_NAMED = 5
_ALL_BUT_THE_SAME = 0.88


def live_intents(store: Store) -> list[str]:
    """The intents of the live model, under the names that it was trained with."""
    if not (version := store.pointer().version):
        return []
    with store.bundle(version, only=TREE_FILE) as bundle:
        return IntentTree.load(bundle / TREE_FILE).intents


def apply_changes(step: StepContext, snapshot: Snapshot) -> str | None:
    """Tell the servers of the changes, before any version or memory has the new names.

    Returns a warning if a name looks mistyped.
    """
    changes, record = step.spec.intents, IntentRecord(step.store)
    intents = {*snapshot.examples.column("intent").drop_null().unique().to_pylist()}
    trained = live_intents(step.store) if changes else []
    record.apply(
        changes, [*snapshot.info.changed_names, *changes.rename.values(), *trained], intents
    )
    doubts = [*_doubts(changes, {*record.read().matched}, intents, trained)]
    if rest := doubts[_MOST_NAMED:]:
        doubts = [*doubts[:_MOST_NAMED], f"The same goes for {len(rest):,} more."]
    return " ".join(doubts) or None


def _doubts(
    changes: IntentChanges, matched: set[str], intents: set[str], trained: list[str]
) -> Iterator[str]:
    for name in (name for name in changes.mapping if name not in matched):
        key, near = (
            "retire" if name in changes.retire else "rename",
            nearest(name, intents | matched),
        )
        yield (
            f"`intents.{key}` has {quoted(name)}, which is neither a label nor an intent of the "
            "live model." + (f" The nearest is {quoted(near)}." if near else "")
        )
    # A mistyped target makes a new intent, where a merge was meant.
    for name in sorted({*changes.renamed.values()} - {*trained}):
        if near := nearest(name, {*trained} - changes.mapping.keys(), _ALL_BUT_THE_SAME):
            yield (
                f"`intents.rename` makes the new intent {quoted(name)}, though the live model has "
                f"{quoted(near)}."
            )
