"""What every request passes before it reaches a route, and the one form that errors take."""

import itertools
import logging
import re
import time
from collections.abc import Sequence
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from askahead.database.connection import DatabaseTrouble
from askahead.protocols.queries import ResponseBody
from askahead.serving.metrics import PrometheusMetrics

MAX_BODY_BYTES = 1_000_000
MAX_CSV_BYTES = 20_000_000

_PROBLEMS_NAMED = 3
_TYPE_NAME = re.compile(r"^(bool|int|float|constrained-str)$|\[")
_IN_OUR_WORDS = {
    "There was an error parsing the body": "body: not UTF-8 JSON, or nested too deeply.",
    "Not Found": "path: no such route or model. /docs lists those that are served.",
}
_HEADERS = [
    (b"x-content-type-options", b"nosniff"),
    (b"x-frame-options", b"DENY"),
    (b"cache-control", b"no-store"),
]

_logger = logging.getLogger("askahead")


class Problem(ResponseBody):
    """The body of every error response."""

    error: str
    """What went wrong. It starts with the name of the field at fault, if there is one."""


class Guard:
    """Refuses other origins' changes and long bodies, and meters everything."""

    def __init__(self, app: ASGIApp, metrics: PrometheusMetrics) -> None:
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, status, received = time.perf_counter(), 500, 0
        limit = MAX_CSV_BYTES if scope["path"].endswith(".csv") else MAX_BODY_BYTES

        async def limited() -> Message:
            nonlocal received
            message = await receive()
            if (received := received + len(message.get("body", b""))) > limit:
                raise HTTPException(413, f"body: over the limit of {limit // 10**6} MB.")
            return message

        async def watched(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status, message["headers"] = message["status"], [*message["headers"], *_HEADERS]
            await send(message)

        app = self._app
        if scope["method"] not in ("GET", "HEAD") and _is_from_elsewhere(Headers(scope=scope)):
            app = _problem(403, "Origin: a page from another origin may change nothing here.")
        try:
            await app(scope, limited, watched)
        finally:
            route = getattr(scope.get("route"), "path", "(none)")
            self._metrics.requests.labels(route, status).inc()
            self._metrics.seconds.labels(route).observe(time.perf_counter() - started)


def explain_errors(app: FastAPI) -> None:
    @app.exception_handler(HTTPException)
    async def refused(_: Request, error: HTTPException) -> JSONResponse:
        response = _problem(error.status_code, _IN_OUR_WORDS.get(error.detail, error.detail))
        response.headers.update(error.headers or {})
        return response

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> JSONResponse:
        return _problem(422, describe(error.errors(), skipped=1))

    @app.exception_handler(DatabaseTrouble)
    async def unavailable(_: Request, error: DatabaseTrouble) -> JSONResponse:
        _logger.error("%s", error)
        return _problem(503, "The database is out of reach, and nothing was changed. Try again.")


def describe(problems: Sequence[Any], skipped: int = 0) -> str:
    """Pydantic's findings, without the values, which may be long or private."""
    named: dict[str, str] = {}
    for problem in problems:
        # A union adds the name of each type that it tried.
        parts = itertools.takewhile(
            lambda part: not _TYPE_NAME.search(str(part)), problem["loc"][skipped:]
        )
        field = "body" if problem["type"] == "json_invalid" else ".".join(map(str, parts))[:200]
        named.setdefault(field or "body", problem["msg"].removeprefix("Value error, "))
    return "; ".join(
        f"{field}: {message}" for field, message in list(named.items())[:_PROBLEMS_NAMED]
    )


def _is_from_elsewhere(headers: Headers) -> bool:
    """Browsers send one of these, and other clients neither."""
    if site := headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    origin = headers.get("origin")
    return origin is not None and origin.partition("://")[2] != headers.get("host")


def _problem(status: int, message: str) -> JSONResponse:
    return JSONResponse({"error": message.encode(errors="replace").decode()}, status)
