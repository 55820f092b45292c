"""Builds one worker's app: its routes, and the polls that keep its models and keys up to date."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from fastapi import APIRouter, Depends, FastAPI, Response
from fastapi.responses import RedirectResponse
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.types import ASGIApp
from threadpoolctl import threadpool_limits

from askahead.common.version import __version__
from askahead.errors import Refusal
from askahead.protocols.task import Task
from askahead.registry.canary import resolve_canary
from askahead.reports.site import update_site
from askahead.serving.access import Access, Admitted
from askahead.serving.chat import chat_routes
from askahead.serving.databases import Databases
from askahead.serving.events import event_routes
from askahead.serving.guards import Guard, Problem, explain_errors
from askahead.serving.inference_protocol import inference_routes
from askahead.serving.metrics import PrometheusMetrics
from askahead.serving.model import ServedModel
from askahead.serving.pages import page_routes
from askahead.serving.polling import Poll, polling
from askahead.serving.predictions import prediction_routes
from askahead.serving.review import routes as review
from askahead.serving.review.desk import Desk
from askahead.serving.shortcut import Shortcut
from askahead.serving.staff import routes as staff
from askahead.serving.team import Team

_POLLS_PER_CANARY_CHECK = 10
_MAX_CANARY_CHECK_LOAD = 0.05  # the largest fraction of time that is spent checking a canary
_MAX_SECONDS_TO_READ_DATABASE = 1
_ERRORS: dict[int | str, dict[str, Any]] = {"4XX": {"model": Problem}, 503: {"model": Problem}}

_logger = logging.getLogger("askahead")


def create_app(
    tasks: list[Task], team: Team, *, on_loopback: bool, rate: float, poll_seconds: float
) -> ASGIApp:
    """Build the app that serves these tasks. The first model that reads chats serves /v1/chat."""
    if len({task.spec.name for task in tasks}) < len(tasks):
        raise Refusal("Two of the specs have the same `name`. Rename one.")
    team.join()
    threadpool_limits(1, "blas")  # each core has a worker, and idle threads would spin
    metrics = PrometheusMetrics(team)
    databases = Databases([task.spec for task in tasks], metrics, team)
    if not (on_loopback or databases.has_valid_key):
        raise Refusal(
            "Any address but loopback needs keys, and there is none. "
            "Make one with `askahead keys add SPEC --shop SHOP`."
        )
    models = [ServedModel(task, databases.of(task.spec), metrics, team) for task in tasks]
    chats = [model for model in models if model.reads_chats]
    for model in models:
        model.refresh()
    for model in chats:
        model.refresh_fixes()
    database_seconds = min(poll_seconds, _MAX_SECONDS_TO_READ_DATABASE)
    polls = databases.polls(database_seconds)
    polls += [Poll(model.name, poll_seconds, model.refresh) for model in models]
    polls += [Poll(model.name, database_seconds, model.refresh_fixes) for model in chats]
    if team.number == 0:
        polls += [_canary_poll(model, poll_seconds) for model in models]

    @asynccontextmanager
    async def running(_: FastAPI) -> AsyncIterator[None]:
        with polling(polls):
            yield
            await asyncio.gather(*(model.writer.close() for model in models))
        databases.close()

    app = FastAPIOffline(
        title="askahead", version=__version__, redoc_url=None, lifespan=running, responses=_ERRORS
    )
    app.state.access = access = Access(databases.rings, on_loopback, rate, team)
    explain_errors(app)
    app.include_router(prediction_routes(models, metrics, team))
    app.include_router(inference_routes(models))
    app.include_router(_metrics_route(metrics))
    if reading_events := [model for model in models if model.task.events]:
        app.include_router(event_routes(reading_events))
    if chats:
        _add_chat_routes(app, chats)
    app.get("/", include_in_schema=False)(lambda: RedirectResponse("staff" if chats else "docs"))
    return Guard(Shortcut(app, models, access), metrics)


def _add_chat_routes(app: FastAPI, chats: list[ServedModel]) -> None:
    chat = chats[0]
    app.state.chat_model = chat
    app.state.desks = {model.name: Desk(model) for model in chats}
    for router in (chat_routes(chat), staff.router):
        app.include_router(router, dependencies=[Depends(chat.catch_up)])
    app.include_router(page_routes())
    app.include_router(review.router, dependencies=[Depends(each.catch_up) for each in chats])


def _canary_poll(model: ServedModel, poll_seconds: float) -> Poll:
    next_check = 0.0

    def check() -> None:
        nonlocal next_check
        active, now = model.reloader.active, time.monotonic()
        if not (active and active.canary) or now < next_check:
            return
        task = model.task
        if entry := resolve_canary(task.spec, task.scorecard.online, model.store, model.log):
            _logger.info("%s: %s %s. %s", model.name, entry.action, entry.version, entry.reason)
            if trouble := update_site(task.spec, model.store):
                _logger.warning("%s: %s", model.name, trouble)
        next_check = now + (time.monotonic() - now) / _MAX_CANARY_CHECK_LOAD

    return Poll(f"{model.name}'s canary", _POLLS_PER_CANARY_CHECK * poll_seconds, check)


def _metrics_route(metrics: PrometheusMetrics) -> APIRouter:
    router = APIRouter(tags=["monitoring"])

    @router.get(
        "/metrics",
        name="metrics",
        response_class=Response,
        responses={200: {"content": {"text/plain": {}}}},
    )
    async def scrape(_: Admitted) -> Response:
        return Response(await asyncio.to_thread(metrics.as_text), media_type=CONTENT_TYPE_LATEST)

    return router
