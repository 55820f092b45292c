"""Reads a bounded number of examples and turns, for the audit of labels and the review queue."""

import itertools
from collections import Counter
from functools import cached_property

import numpy as np

from askahead.common.timeutil import now
from askahead.data.labels import unbiased_labels
from askahead.data.snapshot import Rows
from askahead.data.values import positions_in
from askahead.protocols.chat import Spoken
from askahead.protocols.review import Examples, LiveTraffic, ReviewInputs
from askahead.records.label_audit import LabelAudit, Suspect
from askahead.records.review import ReviewItem, ReviewTurn, Said
from askahead.tasks.interpret.inference.meaning import Meaning
from askahead.tasks.interpret.queries import InterpretQuery
from askahead.tasks.interpret.review.audit import Votes, rare_intents, vote
from askahead.tasks.interpret.review.examples import cached_vectors, groups_within, turns_at
from askahead.tasks.interpret.review.ranking import POOL, Candidates, rank
from askahead.tasks.interpret.review.topics import topics_among
from askahead.tasks.interpret.spec import InterpretSpec

_MOST_EXAMPLES = 20_000
_MOST_LISTED, _LONGEST_QUOTE, _SUSPECTS_QUEUED = 30, 300, 200
# A turn costs the model what it and its context hold, so fewer are read of long conversations.
_CHARACTERS_A_TURN, _MOST_CHARACTERS = 100, 2_000


class InterpretExamples(Examples):
    def __init__(self, spec: InterpretSpec, inputs: ReviewInputs, only: str | None) -> None:
        self._spec, self._snapshot, self._meaning = spec, inputs.snapshot, Meaning(inputs.bundle)
        table = self._table = inputs.snapshot.examples
        rows = self._with_text(inputs.snapshot.window(spec.training.window_days, labelled=True))
        rows = rows[positions_in([only], table.column("intent", rows)) == 0] if only else rows
        self._counts = Counter(table.column("intent", rows).tolist())
        # Where there are too many, keep the reviewed ones, then the undated, then the newest.
        order = np.lexsort((-rows, ~table.undated[rows], ~table.is_reviewed[rows]))
        rows = np.sort(rows[order[:_MOST_EXAMPLES]])

        labels, is_trusted = (
            table.column("intent", rows).tolist(),
            unbiased_labels(table, spec.gate),
        )
        self._known: dict[Said, str] = {}
        distinct: dict[tuple[Said, str], ReviewItem] = {}
        reviewed: set[Said] = set()
        for row, turn, label in zip(rows, turns_at(table, rows), labels, strict=True):
            said = turn.said
            distinct.setdefault((said, label), ReviewItem(turn=turn, reason="example", label=label))
            if is_trusted[row]:
                self._known[said] = label
            if table.is_reviewed[row]:
                reviewed.add(said)
        self._items, self._labels = [*distinct.values()], [label for _, label in distinct]
        self._is_reviewed = [said in reviewed for said, _ in distinct]
        if len(rows) < _MOST_EXAMPLES:
            self._counts = Counter(self._labels)
        texts = [each.turn.text for each in self._items]
        self._vectors, self._has_vector = cached_vectors(
            self._meaning, texts, inputs.cache, inputs.most_new
        )

    def audit(self) -> LabelAudit:
        rare, suspects = rare_intents(self._counts), self._suspects
        return LabelAudit(
            examples=len(self._items),
            judged=len(self._judged),
            suspect_count=len(suspects),
            suspects=[
                Suspect(
                    text=self._items[at].turn.text[:_LONGEST_QUOTE],
                    intent=self._labels[at],
                    answer=rival,
                )
                for at, rival in itertools.islice(suspects.items(), _MOST_LISTED)
            ],
            overlaps=self._votes.overlaps[:_MOST_LISTED],
            rare_count=len(rare),
            rare=rare[:_MOST_LISTED],
        )

    def items(self, *, with_reviewed: bool = False) -> list[ReviewItem]:
        read = np.flatnonzero(self._has_vector).tolist()
        found = groups_within(self._vectors[read], [self._labels[at] for at in read])
        groups = dict(zip(read, found, strict=True))
        order = sorted(range(len(self._items)), key=lambda at: groups.get(at, np.inf))
        return [
            self._item(at).model_copy(update={"group": groups.get(at)})
            for at in order
            if with_reviewed or not self._is_reviewed[at]
        ]

    def queue(self, traffic: LiveTraffic, size: int, seed: int) -> list[ReviewItem]:
        pool = max(POOL, 2 * size)
        in_files = self._unlabelled_in_files(pool, seed, with_reviewed=not traffic.sample)
        sample = _within_budget(traffic.sample, pool - min(len(in_files), pool // 2))
        in_files = _within_budget(in_files, pool - len(sample))
        suspects = [self._item(at) for at in itertools.islice(self._suspects, _SUSPECTS_QUEUED)]
        sampled = {each.turn.request_id for each in sample}
        flagged = [
            each
            for each in traffic.flagged
            if each.reason != "doubtful" or each.turn.request_id not in sampled
        ]
        items = [*sample, *in_files, *flagged, *suspects]
        if not items:
            return []

        responder, time, keys = traffic.responder, now(), [each.turn.said for each in items]
        distinct = dict(zip(keys, items, strict=True))
        scored = {key: responder.scores(_query(each.turn), time) for key, each in distinct.items()}
        scores = np.array([scored[key] for key in keys])
        for item, best in zip(items, scores.argmax(axis=1), strict=True):
            if not item.version:
                item.answer, item.version = responder.intents[best], traffic.version
        vectors = self._meaning.vectors(each.turn.text for each in items)
        # The files stand in for the traffic only where the server has logged none.
        found = Candidates(items, vectors, scores, responder.intents, len(sample or in_files))
        turns, examples = [each.turn for each in sample + in_files], self._vectors[self._has_vector]
        labels = [*itertools.compress(self._labels, self._has_vector)]
        topics = topics_among(turns, vectors[: len(turns)], examples, labels)
        return rank(found, self._known, examples, topics, size, seed)

    @cached_property
    def _judged(self) -> list[int]:
        """A vector has only the turn's own words, which may not explain a later turn's label."""
        opens = [not each.turn.follows_a_question for each in self._items]
        found = np.flatnonzero(np.array(opens, bool) & self._has_vector).tolist()
        distinct = {(self._items[at].turn.said[1], self._labels[at]): at for at in reversed(found)}
        return sorted(distinct.values())

    @cached_property
    def _votes(self) -> Votes:
        return vote(self._vectors[self._judged], [self._labels[at] for at in self._judged])

    @cached_property
    def _suspects(self) -> dict[int, str]:
        """The intent that each one's neighbours have. What a reviewer confirmed is no suspect."""
        found = ((self._judged[at], self._votes.rivals[at]) for at in self._votes.suspects)
        return {at: rival for at, rival in found if not self._is_reviewed[at]}

    def _item(self, at: int) -> ReviewItem:
        reason = "suspect" if at in self._suspects else "example"
        return self._items[at].model_copy(update={"reason": reason})

    def _unlabelled_in_files(
        self, most: int, seed: int, *, with_reviewed: bool
    ) -> list[ReviewItem]:
        """A uniform sample, in random order. Without the reviewed turns it would be too easy."""
        table = self._table
        rows = self._snapshot.window(self._spec.training.window_days)
        is_open = ~table.labelled | (table.is_reviewed & with_reviewed)
        rows = self._with_text(rows[is_open[rows] & ~table.is_logged[rows]])
        draw = np.random.default_rng(seed)
        turns = turns_at(table, np.sort(draw.permutation(rows)[:most]))
        return [
            ReviewItem(turn=turns[at], reason="doubtful") for at in draw.permutation(len(turns))
        ]

    def _with_text(self, rows: Rows) -> Rows:
        return rows[self._table.column("text", rows).is_valid().to_numpy(zero_copy_only=False)]


def _within_budget(items: list[ReviewItem], turns: int) -> list[ReviewItem]:
    sizes = (
        len(each.turn.text) + sum(len(text) for _, text in each.turn.context) for each in items
    )
    costs = np.clip(np.fromiter(sizes, int), _CHARACTERS_A_TURN, _MOST_CHARACTERS)
    return items[: int((costs.cumsum() <= turns * _CHARACTERS_A_TURN).sum())]


def _query(turn: ReviewTurn) -> InterpretQuery:
    """It is built unchecked, since a file's turn may be longer than the server allows."""
    spoken = [
        Spoken.model_construct(role="user" if role == "user" else "agent", text=text)
        for role, text in (*turn.context, ("user", turn.text))
    ]
    return InterpretQuery.model_construct(turns=spoken)
