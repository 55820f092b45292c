"""What the stand-ins share: routes, paging, staged faults and a record of every exchange."""

import json
import logging
import threading
from dataclasses import dataclass

from werkzeug import Request, Response
from werkzeug.routing import Map, Rule
from werkzeug.serving import make_server

PAGE = 2  # whatever the client asks for


@dataclass
class Exchange:
    method: str
    path: str
    query: dict
    sent: dict | None
    status: int
    reply: dict | None


def route(method, path):
    def mark(handler):
        handler.rule = Rule(path, methods=[method], endpoint=handler.__name__)
        return handler

    return mark


class StandIn:
    """Leaving it checks every exchange with `conforms`."""

    def __init__(self):
        self.exchanges = []
        self.faults = {}
        """By handler: the statuses that its next calls get."""
        self.tokens = None
        """The bearer tokens that it accepts; None accepts anyone."""
        self._lock = threading.Lock()
        rules = (getattr(member, "rule", None) for member in vars(type(self)).values())
        self._routes = Map([rule.empty() for rule in rules if rule])

    def __enter__(self):
        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        self._server = make_server("127.0.0.1", 0, Request.application(self._answer), True)
        self.url = f"http://127.0.0.1:{self._server.port}"
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
        for exchange in self.exchanges:
            self.conforms(exchange)

    def error(self, status, message):
        return status, {"error": {"code": status, "message": message}}

    def _answer(self, request):
        name, parts = self._routes.bind_to_environ(request.environ).match()
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        with self._lock:
            if self.faults.get(name):
                reply = self.error(self.faults[name].pop(0), "a staged fault")
            elif self.tokens is not None and token not in self.tokens and name != "sign_in":
                reply = self.error(401, "the token has expired")
            else:
                reply = getattr(self, name)(request, **parts)
        if isinstance(reply, dict):
            reply = 200, reply
        if isinstance(reply, tuple):
            reply = Response(json.dumps(reply[1]), reply[0], mimetype="application/json")
        if name != "sign_in":
            sent, query = request.get_json(silent=True), request.args.to_dict()
            told = reply.get_json(silent=True) if "alt" not in query else None
            exchange = Exchange(request.method, request.path, query, sent, reply.status_code, told)
            self.exchanges.append(exchange)
        return reply


def page_of(items, token, field, token_field, size=PAGE):
    """As these services do, it leaves empty fields out."""
    first = int(token or 0)
    more = str(first + size) if first + size < len(items) else None
    page = {field: items[first : first + size], token_field: more}
    return {key: value for key, value in page.items() if value}
