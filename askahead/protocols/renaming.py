"""Answers single queries under the names that a version's intents have now."""

from collections.abc import Sequence
from typing import Any

from askahead.protocols.inference import Responder
from askahead.protocols.queries import Reply
from askahead.scoring.renaming import Columns, Scores
from askahead.spec.intents import IntentChanges


class RenamedResponder:
    def __init__(
        self,
        responder: Responder,
        changes: IntentChanges,
        reply_type: type[Reply],
        *,
        has_unk: bool,
    ) -> None:
        self._responder, self._changes, self._reply_type = responder, changes, reply_type
        self._columns = Columns(responder.intents, changes, has_unk=has_unk)
        self.intents = self._columns.intents

    def scores(self, query: Any, time: int) -> Scores:
        return self.batch_scores([(query, time)])[0]

    def batch_scores(self, asked: Sequence[tuple[Any, int]]) -> Scores:
        return self._columns.merged(self._responder.batch_scores(asked))

    def details(self, query: Any, time: int, best: list[int]) -> dict[str, Any]:
        own = self._responder.details(query, time, [self._columns.sources[at] for at in best])
        return self._reply_type.renamed_details(own, self._changes)
