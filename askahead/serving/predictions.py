"""The routes of the models themselves, and feedback on what they answered."""

from typing import Literal, Self

from fastapi import APIRouter, HTTPException, Response
from pydantic import BaseModel, model_validator

from askahead.protocols.queries import Body, Name
from askahead.serving.access import Admission, Admitted
from askahead.serving.metrics import PrometheusMetrics
from askahead.serving.model import ServedModel


class Feedback(Body):
    request_id: Name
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


class Acknowledged(BaseModel):
    request_id: str


def prediction_routes(models: list[ServedModel], metrics: PrometheusMetrics) -> APIRouter:
    router = APIRouter(prefix="/v1", tags=["models"])
    for model in models:
        _add_route(router, model)

    @router.post("/feedback")
    def feedback(given: Feedback, caller: Admitted) -> Acknowledged:
        """It is on disk before it is acknowledged, and counts once however often it is sent."""
        for model in models:
            logged = model.log.find(given.request_id)
            if logged and caller.shop_id in (None, logged.shop_id):
                model.log.add_feedback(logged, given.intent, given.source, given.satisfied)
                metrics.feedback.labels(model.name, logged.version).inc()
                return Acknowledged(request_id=logged.request_id)
        raise HTTPException(404, "request_id: no request has this id.")

    return router


def _add_route(router: APIRouter, model: ServedModel) -> None:
    task = model.task

    def answer(query: task.inference.query_type, admit: Admission) -> Response:  # type: ignore[name-defined]
        reply = model.answer(query, admit().acting_for(query.shop_id))
        return Response(reply.model_dump_json(exclude_none=True), media_type="application/json")

    path = f"/models/{model.name}/{task.spec.task}"
    router.post(path, name=task.spec.task, response_model=task.inference.reply_type)(answer)
