"""A proxy before an S3 server, which spoils the requests that a test names."""

import re
import threading
from contextlib import contextmanager

import urllib3
from werkzeug import Request, Response
from werkzeug.serving import make_server


@contextmanager
def faulty_s3(endpoint):
    """Gives its URL, and a dictionary from patterns of "METHOD path" to faults.

    A fault takes a function that passes the request on, and gives the reply.
    """
    faults, pool = {}, urllib3.PoolManager()

    @Request.application
    def answer(request):
        def pass_on():
            headers = {name: value for name, value in request.headers if name != "Expect"}
            url, body = endpoint + request.environ["RAW_URI"], request.get_data()
            reply = pool.request(request.method, url, body=body or None, headers=headers)
            response = Response(reply.data, reply.status, dict(reply.headers))
            response.headers["Content-Length"] = reply.headers.get(
                "Content-Length", len(reply.data)
            )
            return response

        line = f"{request.method} {request.full_path}"
        fault = next((each for at, each in list(faults.items()) if re.search(at, line)), None)
        return fault(pass_on) if fault else pass_on()

    server = make_server("127.0.0.1", 0, answer, threaded=True)
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    try:
        yield f"http://127.0.0.1:{server.port}", faults
    finally:
        server.shutdown()
        server.server_close()


def error(status, code, message="a staged fault"):
    body = f"<Error><Code>{code}</Code><Message>{message}</Message></Error>"
    return lambda _: Response(body, status, mimetype="application/xml")


def cut_short(pass_on):
    reply = pass_on()
    length, reply.data = reply.headers["Content-Length"], reply.data[: len(reply.data) // 2]
    reply.headers["Content-Length"] = length
    return reply
