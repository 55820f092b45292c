"""As a program, the real supervisor and two workers with no models. Each reply names its worker."""

import os
import signal
import socket

from starlette.responses import JSONResponse

from askahead.serving import supervisor

SECONDS_TO_KILL = 6
HELD_REQUESTS = 7


def make_app(team):
    team.note_backlog(HELD_REQUESTS)

    async def app(scope, receive, send):
        if scope["type"] == "http":
            await JSONResponse(os.getpid())(scope, receive, send)

    return app


if __name__ == "__main__":
    supervisor._SECONDS_TO_KILL = SECONDS_TO_KILL
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    listener = socket.create_server(("127.0.0.1", 0))
    port = listener.getsockname()[1]
    supervisor.supervise(make_app, listener, 2, lambda: print(port, flush=True))
