"""Builds the FastAPI app, and reloads its models in the background."""

import logging
import threading
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from fastapi import APIRouter, FastAPI, Response
from fastapi.responses import RedirectResponse
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from askahead.common.version import __version__
from askahead.database.connection import Database
from askahead.database.keys import Keys
from askahead.errors import Refusal
from askahead.protocols.chat import ChatQuery
from askahead.protocols.task import Task
from askahead.registry.canary import resolve_canary
from askahead.reports.site import update_site
from askahead.serving import shops
from askahead.serving.access import Access, Admitted
from askahead.serving.chat import chat_routes
from askahead.serving.events import event_routes
from askahead.serving.guards import Guard, Problem, explain_errors
from askahead.serving.inference_protocol import inference_routes
from askahead.serving.metrics import PrometheusMetrics
from askahead.serving.model import ServedModel
from askahead.serving.pages import page_routes
from askahead.serving.predictions import prediction_routes
from askahead.serving.review import routes as review
from askahead.serving.review.desk import Desk

_POLLS_PER_CANARY_CHECK = 10
_MAX_CANARY_CHECK_LOAD = 0.05  # the largest fraction of time that is spent checking a canary
_MAX_SECONDS_TO_A_FIX = 1
_ERRORS: dict[int | str, dict[str, Any]] = {"4XX": {"model": Problem}, 503: {"model": Problem}}

_logger = logging.getLogger("askahead")


def create_app(
    tasks: list[Task], *, on_loopback: bool, rate: float, poll_seconds: float
) -> FastAPI:
    """Build the app that serves these tasks. The first model that reads chats serves /v1/chat."""
    if len({task.spec.name for task in tasks}) < len(tasks):
        raise Refusal("Two of the specs have the same `name`. Rename one.")
    metrics = PrometheusMetrics()
    locations = {task.spec.database for task in tasks}
    databases = {location: Database(location) for location in locations}
    keys = [Keys(database) for database in databases.values()]
    if not on_loopback and all(key.revoked for each in keys for key in each.listed()):
        raise Refusal(
            "Any address but loopback needs keys, and there is none. "
            "Make one with `askahead keys add SPEC --shop SHOP`."
        )
    models = [ServedModel(task, databases[task.spec.database], metrics) for task in tasks]
    for model in models:
        model.refresh()
    chats = [model for model in models if issubclass(model.task.inference.query_type, ChatQuery)]
    for model in chats:
        model.fixes.refresh()
    access = Access(keys, on_loopback, rate)

    @asynccontextmanager
    async def polling(_: FastAPI) -> AsyncIterator[None]:
        stop = _start_polling(models, chats, access, poll_seconds)
        yield
        stop.set()

    app = FastAPIOffline(
        title="askahead", version=__version__, redoc_url=None, lifespan=polling, responses=_ERRORS
    )
    app.state.access = access
    app.add_middleware(Guard, metrics=metrics)
    explain_errors(app)
    routers = [
        prediction_routes(models, metrics),
        inference_routes(models),
        _metrics_route(metrics),
    ]
    if reading_events := [model for model in models if model.task.events]:
        routers.append(event_routes(reading_events))
    if chat := next(iter(chats), None):
        app.state.knowledge_database = chat.log.database
        routers += [chat_routes(chat), shops.overview_routes(chat), shops.router, page_routes()]
        app.state.desks = {model.name: Desk(model) for model in chats}
        routers.append(review.router)
    for router in routers:
        app.include_router(router)
    app.get("/", include_in_schema=False)(lambda: RedirectResponse("staff" if chat else "docs"))
    return app


def _start_polling(
    models: list[ServedModel], chats: list[ServedModel], access: Access, seconds: float
) -> threading.Event:
    """Returns the event that stops it."""
    stop, fix_seconds = threading.Event(), min(seconds, _MAX_SECONDS_TO_A_FIX)
    for model in models:
        threading.Thread(target=_poll, args=(model, access, seconds, stop), daemon=True).start()
    for model in chats:  # apart, or a version that is slow to load would hold a fix up
        threading.Thread(target=_poll_fixes, args=(model, fix_seconds, stop), daemon=True).start()
    return stop


def _poll(model: ServedModel, access: Access, poll_seconds: float, stop: threading.Event) -> None:
    """Until stopped, reload the model when its versions change, and try to resolve any canary."""
    next_check, last_error = 0.0, ""
    while not stop.wait(poll_seconds):
        try:
            model.refresh()
            access.note_keys()
            active, now = model.reloader.active, time.monotonic()
            if active and active.canary and now >= next_check:
                next_check = now + _POLLS_PER_CANARY_CHECK * poll_seconds
                if entry := resolve_canary(
                    model.task.spec, model.task.scorecard.online, model.store, model.log
                ):
                    _logger.info(
                        "%s: %s %s. %s", model.name, entry.action, entry.version, entry.reason
                    )
                    if trouble := update_site(model.task.spec, model.store):
                        _logger.warning("%s: %s", model.name, trouble)
                next_check += (time.monotonic() - now) / _MAX_CANARY_CHECK_LOAD
            last_error = ""
        except Exception as error:  # keep polling, since the store may recover
            if str(error) != last_error:
                _logger.error("%s: %s", model.name, error)
            last_error = str(error)


def _poll_fixes(model: ServedModel, seconds: float, stop: threading.Event) -> None:
    while not stop.wait(seconds):
        model.refresh_fixes()


def _metrics_route(metrics: PrometheusMetrics) -> APIRouter:
    router = APIRouter(tags=["monitoring"])

    @router.get(
        "/metrics",
        name="metrics",
        response_class=Response,
        responses={200: {"content": {"text/plain": {}}}},
    )
    def scrape(_: Admitted) -> Response:
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    return router
