"""The urgent fixes: reviewers' labels, held in memory so that a request needs no query."""

import threading
from collections import defaultdict

from askahead.database.connection import Database
from askahead.database.review_labels import ReviewLabels
from askahead.protocols.chat import ChatQuery, turn_text
from askahead.protocols.queries import Query
from askahead.records.review import ReviewTurn, plain_text
from askahead.serving.fix_rules import Fix, TextFixes, context_of
from askahead.spec.base import Spec


class Fixes:
    def __init__(self, spec: Spec, database: Database) -> None:
        self._labels, self._masker = ReviewLabels(database, spec.name), spec.masker
        self._lock, self._revision = threading.Lock(), 0
        self._held: dict[tuple[int, int], Fix] = {}
        self._by_text: dict[str, TextFixes] = {}
        self.intents: frozenset[str] = frozenset()
        """The intents of the labels in force, which the live model may not know yet."""

    def refresh(self) -> None:
        """Catch up with the database. If it cannot be read, the fixes stay as they are."""
        with self._lock:
            if (revision := self._labels.revision()) == self._revision:
                return
            in_force = self._labels.keys_in_force()
            held = {key: self._held[key] for key in in_force if key in self._held}
            for label in self._labels.numbered(key[0] for key in in_force if key not in held):
                fix = self.fix_for(label.item.turn, label.intent, label.everywhere)
                held[label.number, label.time] = fix
            changed = {(held.get(key) or self._held[key]).text for key in {*held} ^ {*self._held}}
            fixes = defaultdict[str, list[Fix]](list)
            for key in sorted(key for key, fix in held.items() if fix.text in changed):
                fixes[held[key].text].append(held[key])
            by_text = {text: each for text, each in self._by_text.items() if text not in changed}
            self._by_text = by_text | {text: TextFixes.of(each) for text, each in fixes.items()}
            self.intents = frozenset(fix.intent for fix in held.values())
            self._held, self._revision = held, revision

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
