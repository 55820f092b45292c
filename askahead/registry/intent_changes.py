"""Keeps the renamed and retired intents that the last night applied, for servers to follow.

A server reads its spec only once, but must understand the names of every later version and memory.
"""

from collections.abc import Collection

from pydantic import Field

from askahead.common.document import Document
from askahead.records.traffic import digest_of
from askahead.registry.store import Store
from askahead.spec.intents import NO_CHANGES, IntentChanges

_KEY = "intents.json"


class AppliedChanges(Document):
    current: IntentChanges = NO_CHANGES
    earlier: list[str] = Field(default_factory=list)
    """A digest of each value that `current` had before."""
    dropped: dict[str, str] = Field(default_factory=dict)
    """The renames that have left the spec. Shops may still have answers under either name."""
    matched: list[str] = Field(default_factory=list)
    """The changed names that some night has met, and that are therefore no typing mistakes."""

    def for_spec(self, changes: IntentChanges) -> IntentChanges:
        """What holds for a process with these changes in its spec, which may be a stale copy."""
        return self.current if _digest(changes) in self.earlier else changes

    def followed_by(self, changes: IntentChanges) -> "AppliedChanges":
        if _digest(changes) == _digest(self.current):
            return self
        renames = self.dropped | self.current.renamed
        return AppliedChanges(
            current=changes,
            earlier=sorted({*self.earlier, _digest(self.current)} - {_digest(changes)}),
            dropped={old: new for old, new in renames.items() if old not in changes.mapping},
            matched=self.matched,
        )


class IntentRecord:
    def __init__(self, store: Store) -> None:
        self._store = store

    def read(self) -> AppliedChanges:
        return self._store.read(_KEY, AppliedChanges) or AppliedChanges()

    def apply(
        self, changes: IntentChanges, met: Collection[str] = (), intents: Collection[str] = ()
    ) -> None:
        """Make `changes` the current ones.

        `met` are changed names that were found. `intents` are those of the data, with the changes.
        """

        def applied(seen: AppliedChanges) -> AppliedChanges:
            seen = seen.followed_by(changes)
            # Two names that are both in use again are two intents, and share no answer.
            dropped = {k: v for k, v in seen.dropped.items() if not (k in intents and v in intents)}
            matched = sorted(changes.mapping.keys() & {*seen.matched, *met})
            return seen.model_copy(update={"dropped": dropped, "matched": matched})

        if changes or self.read() != AppliedChanges():
            self._store.update(_KEY, AppliedChanges, applied)


def _digest(changes: IntentChanges) -> str:
    """The order of the renames counts, since it picks among a shop's answers."""
    return digest_of([[*changes.renamed.items()], sorted({*changes.retire})])
