"""The routes that the review page calls. They are the page's own, and no public API."""

from collections.abc import Sequence
from typing import Annotated, Self

from fastapi import APIRouter, Depends, HTTPException, Request
from pydantic import Field, model_validator

from askahead.protocols.queries import Body, Name, ResponseBody, Text
from askahead.records.review import ReviewItem, ReviewTurn
from askahead.serving.access import Admitted
from askahead.serving.review.desk import Desk
from askahead.serving.review.top_up import top_up
from askahead.serving.review.views import MAX_TURNS, Sheet, ShownLabel, sheet, shown_labels

_LABELS_SHOWN = 100


class Asking(Body):
    """Every call is a POST, which keeps users' words out of URLs and so out of proxies' logs."""

    tab: Name
    """The id of the open page, which holds the leases."""
    name: Name
    """The reviewer's, as they typed it."""
    turn_id: Name | None = None
    cluster: Name | None = None
    intent: Name | None = None
    text: Text = ""


class Labelling(Asking):
    """A label for some turns of the queue, or for a `text` that the reviewer typed."""

    action: Name
    intent: Name
    is_new: bool = False
    turn_ids: list[Name] = Field(default_factory=list, max_length=MAX_TURNS)
    everywhere: bool | None = None

    @model_validator(mode="after")
    def _names_turns(self) -> Self:
        if bool(self.turn_ids) == bool(self.text.strip()):
            raise ValueError("give either turn_ids or text")
        return self


class Undoing(Asking):
    """With a `turn_id`, only that turn's label is undone."""

    action: Name


class Group(ResponseBody):
    name: str
    turns: int
    suspects: int = 0
    examples: list[str] = Field(default_factory=list)


def _operator(caller: Admitted) -> None:
    if caller.shop_id is not None:
        raise HTTPException(403, "Authorization: review needs an operator's key, not a shop's.")


def _desk(request: Request, model: str) -> Desk:
    if model not in request.app.state.desks:
        raise HTTPException(404, "model: no such interpret model is served.")
    return request.app.state.desks[model]


def _reviewer(given: Asking, caller: Admitted) -> str:
    """Anyone can type a name, so the audit has the key too."""
    name = "".join(filter(str.isprintable, given.name))
    return f"{name} (key {caller.key_id})" if caller.key_id else name


AtDesk = Annotated[Desk, Depends(_desk)]
router = APIRouter(prefix="/v1/review", include_in_schema=False, dependencies=[Depends(_operator)])


@router.get("")
def models(request: Request) -> list[str]:
    return list(request.app.state.desks)


@router.post("/{model}/next")
def next_turn(desk: AtDesk, given: Asking, caller: Admitted) -> Sheet:
    """Give back what the page holds, and lease it one turn: `turn_id` if that is free."""
    desk.queue.release(given.tab)
    top_up(desk)
    reviewer = _reviewer(given, caller)
    again = given.turn_id and desk.queue.lease_again(given.turn_id, given.tab, reviewer)
    if not (items := again or desk.queue.lease(given.tab, reviewer, 1)):
        top_up(desk, at_once=True)
        items = desk.queue.lease(given.tab, reviewer, 1)
    return sheet(desk, items)


@router.post("/{model}/skip", status_code=204)
def skip(desk: AtDesk, given: Asking, caller: Admitted) -> None:
    if given.turn_id:
        desk.queue.skip(given.turn_id, given.tab, _reviewer(given, caller))


@router.post("/{model}/release", status_code=204)
def release(desk: AtDesk, given: Asking) -> None:
    desk.queue.release(given.tab)


@router.post("/{model}/topics")
def topics(desk: AtDesk, _: Asking) -> list[Group]:
    return [
        Group(name=name, turns=len(items), examples=[desk.masked(i).turn.text for i in items[:3]])
        for name, items in desk.queue.clusters().items()
    ]


@router.post("/{model}/topic")
def topic(desk: AtDesk, given: Asking) -> Sheet:
    return sheet(desk, desk.queue.lease_cluster(given.cluster or "", given.tab, MAX_TURNS))


@router.post("/{model}/intents")
def intents(desk: AtDesk, _: Asking) -> list[Group]:
    counts, suspects = desk.example_counts(), desk.example_counts(only_suspects=True)
    return [Group(name=n, turns=counts[n], suspects=suspects[n]) for n in desk.intents()]


@router.post("/{model}/examples")
def examples(desk: AtDesk, given: Asking) -> Sheet:
    return sheet(desk, desk.examples(given.intent, given.text))


@router.post("/{model}/typed")
def typed(desk: AtDesk, given: Asking) -> Sheet:
    return sheet(desk, _typed(desk, given.text))


@router.post("/{model}/label")
def label(desk: AtDesk, given: Labelling, caller: Admitted) -> str:
    """Returns the intent under the name that it has now."""
    intent = desk.accepted(given.intent, is_new=given.is_new)
    items = desk.items(given.turn_ids) if given.turn_ids else _typed(desk, given.text)
    labelled = [(item, intent) for item in items]
    desk.labels.add(given.action, labelled, _reviewer(given, caller), given.everywhere)
    desk.model.share_fixes()
    return intent


@router.post("/{model}/undo")
def undo(desk: AtDesk, given: Undoing, caller: Admitted) -> int:
    undone = desk.labels.undo(given.action, _reviewer(given, caller), given.turn_id)
    desk.model.share_fixes()
    return undone


@router.post("/{model}/labels")
def labels(desk: AtDesk, given: Asking) -> list[ShownLabel]:
    return shown_labels(desk, desk.labels.newest(given.text.strip(), _LABELS_SHOWN))


def _typed(desk: Desk, text: str) -> Sequence[ReviewItem]:
    return [desk.masked(ReviewItem(turn=ReviewTurn(text=text), reason="example"))]
