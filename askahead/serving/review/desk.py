"""One model's queue, labels and intents, as reviewers work with them."""

from collections import Counter
from collections.abc import Sequence

from fastapi import HTTPException
from pydantic import ValidationError

from askahead.common.timeutil import now
from askahead.data.intent_tree import UNK
from askahead.database.review import ReviewQueue
from askahead.database.review_labels import ReviewLabels
from askahead.protocols.chat import turn_text
from askahead.records.review import (
    Likely,
    ReviewItem,
    ReviewTurn,
    is_fit_name,
    plain_text,
    same_name,
)
from askahead.scoring.metrics import top_intents
from askahead.serving.model import ServedModel

LIKELIEST = 5


class Desk:
    def __init__(self, model: ServedModel) -> None:
        self.model = model
        self.queue = ReviewQueue(model.log.database, model.name)
        self.labels = ReviewLabels(model.log.database, model.name)

    def intents(self) -> list[str]:
        """Those of the live model, of the examples and of reviewers' labels, with UNK."""
        self.model.fixes.refresh()
        examples = self.model.intent_changes.of_all(self.queue.example_intents())
        return sorted({*self.model.intents, *examples, UNK})

    def accepted(self, name: str, *, is_new: bool) -> str:
        """The intent that a reviewer means by a name. Raises 422 if there can be none."""
        name = " ".join(name.split()) if is_new else name
        changes = self.model.intent_changes
        known = same_name(name, [*self.intents(), *changes.mapping])
        if known and changes.of(known) is None:
            raise HTTPException(422, f"intent: '{known}' is retired. Choose another name.")
        if known and known in changes.renamed:
            return changes.renamed[known]
        if known == name:
            return name
        if known:
            raise HTTPException(422, f"intent: '{known}' exists. Choose it, or another name.")
        if not is_new:
            raise HTTPException(422, f"intent: '{name}' is no intent. Name it as a new one.")
        if not is_fit_name(name, self.model.masker):
            raise HTTPException(422, "intent: this name is reserved, private or unprintable.")
        return name

    def items(self, turn_ids: Sequence[str]) -> list[ReviewItem]:
        """A turn that has a label can be relabelled after it has left the queue."""
        labelled = {
            each.item.turn.turn_id: each.item for each in self.labels.in_force_for(turn_ids)
        }
        found = labelled | self.queue.find(turn_ids)
        if found.keys() != {*turn_ids}:
            raise HTTPException(409, "turns: the queue has changed. Skip this, or open it again.")
        return list(found.values())

    def examples(self, intent: str | None, containing: str) -> list[ReviewItem]:
        """An intent's examples, the suspect ones first. With no intent, all the suspect ones."""
        names = [intent, *self.model.intent_changes.old_names(intent)] if intent else None
        items = self.queue.examples(names)
        if names:
            items += [
                each.item.model_copy(update={"label": intent, "reason": "example", "group": None})
                for each in reversed(self.labels.in_force(names))
            ]
        wanted = plain_text(containing)
        return [item for item in items if wanted in plain_text(item.turn.text)]

    def example_counts(self, *, only_suspects: bool = False) -> Counter[str | None]:
        stored, counts = (
            self.queue.example_counts(only_suspects=only_suspects),
            Counter[str | None](),
        )
        for name, count in (stored if only_suspects else stored + self.labels.counts()).items():
            counts[self.model.intent_changes.of(name)] += count
        return counts

    def masked(self, item: ReviewItem) -> ReviewItem:
        return item.reworded(lambda text: turn_text(text, self.model.masker))

    def shown(self, item: ReviewItem) -> ReviewItem:
        """Masked, and with the name that its label has now."""
        label = item.label and self.model.intent_changes.of(item.label)
        return self.masked(item.model_copy(update={"label": label}))

    def likeliest(self, turn: ReviewTurn) -> list[Likely]:
        """By the live model, whatever the fixes say."""
        if not (active := self.model.reloader.active):
            return []
        turns = [
            {"role": role, "text": text} for role, text in (*turn.context, ("user", turn.text))
        ]
        try:
            query = self.model.task.inference.query_type.model_validate({"turns": turns})
        except ValidationError:  # a file may hold what no request can, and must not block the queue
            return []
        responder = active.live.responder
        scores = responder.scores(query, now())
        best = top_intents(scores[None], LIKELIEST + 1)[0]
        return [Likely(responder.intents[at], float(scores[at])) for at in best]
