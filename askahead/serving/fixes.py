"""The urgent fixes: reviewers' labels, held in memory so that a request needs no query."""

import threading

from askahead.database.connection import Database
from askahead.database.review_labels import ReviewLabels, Revision
from askahead.protocols.chat import ChatQuery, turn_text
from askahead.protocols.queries import Query
from askahead.records.review import ReviewLabel, ReviewTurn, plain_text
from askahead.serving.fix_rules import Fix, TextFixes, context_of
from askahead.spec.base import Spec


class Fixes:
    def __init__(self, spec: Spec, database: Database) -> None:
        self._labels, self._masker = ReviewLabels(database, spec.name), spec.masker
        self._lock, self._revision = threading.Lock(), Revision()
        self._by_turn: dict[str, tuple[int, Fix]] = {}
        """Each after its label's number."""
        self._by_text: dict[str, TextFixes] = {}
        self.intents: frozenset[str] = frozenset()
        """The intents of the labels in force, which the live model may not know yet."""

    def refresh(self) -> None:
        """Read what has changed. If the database cannot be read, the fixes stay as they are."""
        with self._lock:
            if (revision := self._labels.revision()) == self._revision:
                return
            if revision.erasures == self._revision.erasures and revision > self._revision:
                turn_ids = self._labels.turns_changed(self._revision)
                labels = self._labels.in_force_for(turn_ids)
            else:
                turn_ids, labels = {*self._by_turn}, self._labels.in_force()
            self._replace(turn_ids, labels)
            self._revision = revision

    def _replace(self, turn_ids: set[str], labels: list[ReviewLabel]) -> None:
        old = [self._by_turn.pop(each)[1] for each in turn_ids & self._by_turn.keys()]
        changed: dict[str, list[tuple[int, Fix]]] = {fix.text: [] for fix in old}
        for label in labels:
            fix = self.fix_for(label.item.turn, label.intent, label.everywhere)
            self._by_turn[label.item.turn.turn_id], changed[fix.text] = (label.number, fix), []
        for number, fix in self._by_turn.values():
            if fix.text in changed:
                changed[fix.text].append((number, fix))
        self.intents = frozenset(fix.intent for _, fix in self._by_turn.values())
        for text, numbered in changed.items():  # requests go on reading meanwhile
            if numbered:
                self._by_text[text] = TextFixes.of(fix for _, fix in sorted(numbered))
            else:
                del self._by_text[text]

    def intent_for(self, query: Query) -> str | None:
        """The intent that reviewers gave to a masked query's last turn, if they gave one."""
        if not (self._by_text and isinstance(query, ChatQuery)):
            return None
        if not (fixes := self._by_text.get(plain_text(query.turns[-1].text))):
            return None
        return fixes.after(context_of([(turn.role, turn.text) for turn in query.turns[:-1]]))

    def fix_for(self, turn: ReviewTurn, intent: str, everywhere: bool | None = None) -> Fix:
        """The turn is masked again, since `privacy.mask` may have grown since it was labelled."""
        turn = turn.reworded(lambda text: turn_text(text, self._masker))
        name = self._masker.text(intent)
        return Fix(plain_text(turn.text), context_of(turn.context), name, everywhere)
