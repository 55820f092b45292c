"""Adds the turns that were logged since the last night to the review queue."""

import random
from collections import Counter

from askahead.common.timeutil import now
from askahead.database.recent import RecentRequests
from askahead.records.review import Reason, text_digest
from askahead.records.traffic import LoggedRequest
from askahead.serving.review.desk import Desk

_SECONDS_BETWEEN = 2
_MOST_WAITING = 10  # for each reason; more come as these are labelled
_RANDOM_SHARE = 0.05


def top_up(desk: Desk, *, at_once: bool = False) -> None:
    """Each request has its one chance of being drawn before any other reason can claim it."""
    queue, database, model = desk.queue, desk.queue.database, desk.queue.model
    if not (times := queue.claim_top_up(now(), 0 if at_once else _SECONDS_BETWEEN)):
        return
    built, topped_up = times
    recent, unseen = (RecentRequests(database, model, t) for t in (built, max(built, topped_up)))
    found: dict[Reason, list[LoggedRequest]] = {
        "random": unseen.drawn(_RANDOM_SHARE, random.Random()),
        "waiting": recent.labelled_otherwise([*desk.intents(), *desk.model.intent_changes.mapping]),
        "unhappy": recent.unhappy(),
        "doubtful": recent.doubtful(),
    }
    waiting, first, new = queue.untouched(built), queue.first_rank(), []
    texts = {each.request_id: text_digest(_text(each)) for some in found.values() for each in some}
    seen = queue.texts_among(texts.values())
    for reason, requests in found.items():
        room = _MOST_WAITING - waiting.get(reason, 0)
        copies, taken = Counter(texts[each.request_id] for each in requests), 0
        for logged in requests:
            text = texts[logged.request_id]
            # A sample that left out copies would not be one of the traffic.
            if taken < room and (reason == "random" or text not in seen):
                changes = {"rank": first + taken, "copies": copies[text] - 1}
                item = recent.as_item(logged, reason, desk.model.task.spec)
                new.append(desk.masked(item).model_copy(update=changes))
                seen.add(text)
                taken += 1
    queue.add(new)


def _text(logged: LoggedRequest) -> str:
    return logged.query["turns"][-1]["text"]
