"""Puts the server together, and keeps its models fresh in the background."""

import logging
import threading
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib import resources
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
from askahead.serving import shops
from askahead.serving.access import Access, Admitted
from askahead.serving.chat import chat_routes
from askahead.serving.guards import Guard, Problem, explain_errors
from askahead.serving.inference_protocol import inference_routes
from askahead.serving.metrics import PrometheusMetrics
from askahead.serving.model import ServedModel
from askahead.serving.predictions import prediction_routes

_POLLS_BETWEEN_LOOKS = 10  # at a canary's figures
_MOST_TIME_LOOKING = 0.05
_STAFF_FILES = {
    "": ("staff.html", "text/html"),
    ".js": ("staff.js", "text/javascript"),
    ".css": ("staff.css", "text/css"),
}
_STAFF_POLICY = "default-src 'self'; img-src data:; base-uri 'none'; form-action 'none'"
_ERRORS: dict[int | str, dict[str, Any]] = {"4XX": {"model": Problem}, 503: {"model": Problem}}

_logger = logging.getLogger("askahead")


def create_app(
    tasks: list[Task], *, on_loopback: bool, rate: float, poll_seconds: float
) -> FastAPI:
    """The first model that interprets turns also drives the chat."""
    if len({task.spec.name for task in tasks}) < len(tasks):
        raise Refusal("Two of the specs have the same `name`. Rename one.")
    metrics = PrometheusMetrics()
    databases = {place: Database(place) for place in {task.spec.database for task in tasks}}
    keys = [Keys(database) for database in databases.values()]
    if not on_loopback and all(key.revoked for each in keys for key in each.listed()):
        raise Refusal(
            "Any address but loopback needs keys, and there is none. "
            "Make one with `askahead keys add SPEC --shop SHOP`."
        )
    models = [ServedModel(task, databases[task.spec.database], metrics) for task in tasks]
    for model in models:
        model.reloader.refresh()

    @asynccontextmanager
    async def following(_: FastAPI) -> AsyncIterator[None]:
        stop = threading.Event()
        for model in models:
            threading.Thread(target=_follow, args=(model, poll_seconds, stop), daemon=True).start()
        yield
        stop.set()

    app = FastAPIOffline(
        title="askahead", version=__version__, redoc_url=None, lifespan=following, responses=_ERRORS
    )
    app.state.access = Access(keys, on_loopback, rate)
    app.add_middleware(Guard, metrics=metrics)
    explain_errors(app)
    routers = [
        prediction_routes(models, metrics),
        inference_routes(models),
        _metrics_route(metrics),
    ]
    if chat := next(
        (m for m in models if issubclass(m.task.inference.query_type, ChatQuery)), None
    ):
        app.state.knowledge_database = chat.log.database
        routers += [chat_routes(chat), shops.overview_routes(chat), shops.router, _staff_routes()]
    for router in routers:
        app.include_router(router)
    app.get("/", include_in_schema=False)(lambda: RedirectResponse("staff" if chat else "docs"))
    return app


def _follow(model: ServedModel, poll_seconds: float, stop: threading.Event) -> None:
    next_look, last_trouble = 0.0, ""
    while not stop.wait(poll_seconds):
        try:
            model.reloader.refresh()
            active, now = model.reloader.active, time.monotonic()
            if active and active.canary and now >= next_look:
                next_look = now + _POLLS_BETWEEN_LOOKS * poll_seconds
                if entry := resolve_canary(
                    model.task.spec, model.task.scorecard.online, model.store, model.log
                ):
                    _logger.info(
                        "%s: %s %s. %s", model.name, entry.action, entry.version, entry.reason
                    )
                next_look += (time.monotonic() - now) / _MOST_TIME_LOOKING
            last_trouble = ""
        except Exception as error:  # the store may be back for the next poll
            if str(error) != last_trouble:
                _logger.error("%s: %s", model.name, error)
            last_trouble = str(error)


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


def _staff_routes() -> APIRouter:
    router = APIRouter(include_in_schema=False)

    def add(ending: str, name: str, kind: str) -> None:
        content = resources.files(__package__).joinpath(name).read_bytes()
        headers = {"Content-Security-Policy": _STAFF_POLICY}
        router.get(f"/staff{ending}")(lambda: Response(content, media_type=kind, headers=headers))

    for ending, file in _STAFF_FILES.items():
        add(ending, *file)
    return router
