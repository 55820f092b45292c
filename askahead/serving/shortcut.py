"""Answers the model routes without FastAPI, whose routing and dependencies cost as much as a model.

FastAPI has the same routes. It documents them, and gets each body that is not plainly valid.
"""

from collections.abc import Sequence
from typing import NamedTuple

from pydantic_core import from_json
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from askahead.database.trouble import DatabaseTrouble
from askahead.protocols.queries import Query
from askahead.serving.access import Access
from askahead.serving.guards import problem_of
from askahead.serving.model import ServedModel

_JSON = b"application/json"


class _Route(NamedTuple):
    path: str
    model: ServedModel


class Shortcut:
    def __init__(self, app: ASGIApp, models: Sequence[ServedModel], access: Access) -> None:
        self._app, self._access = app, access
        self._routes = {model.path: _Route(model.path, model) for model in models}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "POST" or not (route := self._routes.get(scope["path"])):
            return await self._app(scope, receive, send)
        scope["route"], headers = route, dict(reversed(scope["headers"]))
        try:
            body = await _whole_body(receive)
            if not (query := _parsed(route.model, body, headers.get(b"content-type", b""))):
                return await self._app(scope, _replaying(body, receive), send)
            caller = await self._access.admit(headers)
            content = await route.model.answer_as_json(query, caller, len(body))
        except (HTTPException, DatabaseTrouble) as error:
            return await problem_of(error)(scope, receive, send)
        described = [(b"content-length", b"%d" % len(content)), (b"content-type", _JSON)]
        await send({"type": "http.response.start", "status": 200, "headers": described})
        await send({"type": "http.response.body", "body": content})
        return None


async def _whole_body(receive: Receive) -> bytes:
    parts = []
    while (message := await receive())["type"] == "http.request":
        parts.append(message.get("body", b""))
        if not message.get("more_body"):
            return b"".join(parts)
    raise HTTPException(400, "body: the connection closed before its end.")


def _parsed(model: ServedModel, body: bytes, content_type: bytes) -> Query | None:
    if content_type.partition(b";")[0] != _JSON:
        return None
    try:
        return model.task.inference.query_type.model_validate(from_json(body))
    except ValueError:
        return None


def _replaying(body: bytes, receive: Receive) -> Receive:
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay
