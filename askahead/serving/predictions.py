"""The routes of the models themselves, and feedback on what they answered."""

from dataclasses import replace
from typing import Literal, Self

from fastapi import APIRouter, HTTPException, Response
from pydantic import model_validator

from askahead.protocols.queries import Body, Name, ResponseBody
from askahead.records.traffic import LoggedRequest
from askahead.serving.access import Admission, Admitted
from askahead.serving.metrics import PrometheusMetrics
from askahead.serving.model import ServedModel


class Feedback(Body):
    """What became of a request."""

    request_id: Name
    """The id in the reply: your own if you sent one, or else the server's."""
    shop_id: Name | None = None
    """The request's shop. It is needed only if several shops used the same `request_id`."""
    model: Name | None = None
    """The model's name. It is needed only if several models got the same `request_id`."""
    intent: Name | None = None
    """What the user clicked or meant."""
    satisfied: bool | None = None
    source: Literal["click", "user", "agent", "review"] | None = None
    """Who gave the intent. By default `click` if it was shown, and `user` if not. Only labels
    from an `agent` or a `review` may judge a candidate."""

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if self.intent is None and self.satisfied is None:
            raise ValueError("give intent, satisfied or both")
        return self


class Acknowledged(ResponseBody):
    request_id: str


def prediction_routes(models: list[ServedModel], metrics: PrometheusMetrics) -> APIRouter:
    router = APIRouter(prefix="/v1", tags=["models"])
    for model in models:
        _add_route(router, model)

    @router.post("/feedback")
    def feedback(given: Feedback, caller: Admitted) -> Acknowledged:
        """Take feedback. It is on disk before the reply, and counts once if it is sent again."""
        model, logged = _find_request(models, given, caller.acting_for(given.shop_id))
        intent = given.intent and model.masker.text(given.intent)  # a user may have typed it
        changes = model.intent_changes
        if intent and changes.of(intent) in changes.of_all(logged.shown):  # under either name
            logged = replace(logged, shown=[intent])
        by_operator = caller.shop_id is None
        model.log.add_feedback(
            logged, intent, given.source, given.satisfied, by_operator=by_operator
        )
        metrics.feedback.labels(model.name, logged.version).inc()
        return Acknowledged(request_id=logged.public_id)

    return router


def _find_request(
    models: list[ServedModel], given: Feedback, shop_id: str | None
) -> tuple[ServedModel, LoggedRequest]:
    found = [
        (model, logged)
        for model in models
        if given.model in (None, model.name)
        for logged in model.log.known_as(given.request_id, shop_id)
    ]
    if not found:
        raise HTTPException(404, "request_id: no request has this id.")
    # A request that was sent with no shop can be named in no other way.
    found = [each for each in found if each[1].shop_id == shop_id] or found
    if len(found) > 1:
        field = "model" if len({logged.shop_id for _, logged in found}) == 1 else "shop_id"
        raise HTTPException(409, f"{field}: several requests have this id. Say whose is meant.")
    return found[0]


def _add_route(router: APIRouter, model: ServedModel) -> None:
    task = model.task

    def answer(query: task.inference.query_type, admit: Admission) -> Response:  # type: ignore[name-defined]
        reply = model.answer(query, admit())
        return Response(reply.model_dump_json(exclude_none=True), media_type="application/json")

    path = f"/models/{model.name}/{task.spec.task}"
    router.post(path, name=task.spec.task, response_model=task.inference.reply_type)(answer)
