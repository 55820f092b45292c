"""What the review page is shown. It gets no user's id."""

from collections import defaultdict
from collections.abc import Sequence

from askahead.data.intent_tree import UNK
from askahead.protocols.queries import ResponseBody
from askahead.records.review import EarlierTurn, Reason, ReviewItem, ReviewLabel, same_name
from askahead.serving.fix_rules import Reach
from askahead.serving.review.desk import LIKELIEST, Desk

MAX_TURNS = 500
_TURNS_SCORED = 5


class ShownTurn(ResponseBody):
    turn_id: str
    text: str
    context: list[EarlierTurn]
    shop_id: str | None
    reason: Reason
    label: str | None
    cluster: str | None
    group: int | None
    copies: int
    reach: Reach
    """How far its label would change the server's answers."""


class Choice(ResponseBody):
    intent: str
    score: float | None
    is_new: bool


class Sheet(ResponseBody):
    """Some turns to label together, and the intents to choose from."""

    turns: list[ShownTurn]
    total: int
    choices: list[Choice]
    intents: list[str]
    waiting: int


class ShownLabel(ResponseBody):
    turn: ShownTurn
    action: str
    intent: str
    by: str
    time: int
    undone_by: str | None
    in_action: int
    """The number of labels that were given with it and are not undone."""


def sheet(desk: Desk, items: Sequence[ReviewItem]) -> Sheet:
    intents = desk.intents()
    return Sheet(
        turns=[_turn(desk, item) for item in items[:MAX_TURNS]],
        total=len(items),
        choices=_choices(desk, [desk.shown(item) for item in items[:_TURNS_SCORED]], intents),
        intents=intents,
        waiting=sum(desk.queue.waiting().values()),
    )


def shown_labels(desk: Desk, labels: Sequence[ReviewLabel]) -> list[ShownLabel]:
    sizes = desk.labels.sizes({label.action for label in labels})
    return [
        ShownLabel(
            **label.model_dump(include={"action", "by", "time", "undone_by"}),
            turn=_turn(desk, label.item, label.everywhere),
            intent=desk.model.intent_changes.of(label.intent) or f"{label.intent} (retired)",
            in_action=sizes[label.action],
        )
        for label in labels
    ]


def _turn(desk: Desk, item: ReviewItem, everywhere: bool | None = None) -> ShownTurn:
    shown = desk.shown(item)
    return ShownTurn(
        **shown.model_dump(include={"reason", "label", "cluster", "group", "copies"}),
        **shown.turn.model_dump(include={"text", "context", "shop_id"}),
        turn_id=item.turn.turn_id,  # as it is stored: masking may change it
        reach=desk.model.fixes.fix_for(item.turn, UNK, everywhere).reach,
    )


def _choices(desk: Desk, items: Sequence[ReviewItem], intents: list[str]) -> list[Choice]:
    """The label that the turns share, then the likeliest intents, and last UNK."""
    scores = defaultdict[str, float](float)
    for item in items:
        for intent, score in desk.likeliest(item.turn) or item.likeliest:
            scores[intent] += score / len(items)
    names = sorted(scores.keys() & {*intents}, key=lambda name: (-scores[name], name))
    if len(labels := {item.label for item in items}) == 1 and (label := labels.pop()):
        names.insert(0, same_name(label, intents) or label)
    names = [name for name in dict.fromkeys(names) if name != UNK][:LIKELIEST]
    return [Choice(intent=n, score=scores.get(n), is_new=n not in intents) for n in (*names, UNK)]
