"""Real servers, started on loopback for a test."""

import shutil
import socket
import subprocess
from contextlib import contextmanager

import pytest

from testkit.server import eventually


def installed(program):
    return shutil.which(program) or pytest.skip(f"{program} is not installed")


def free_port():
    """A port that nothing listens on, and that the system gives to no one else for a minute.

    Closing a connection from the server's side leaves the port in TIME_WAIT. A server that asks
    for it by number may still bind it.
    """
    with socket.create_server(("127.0.0.1", 0)) as probe:
        with socket.create_connection(probe.getsockname()):
            probe.accept()[0].close()
        return probe.getsockname()[1]


@contextmanager
def listening(port, program, *arguments, **options):
    def answers():
        assert process.poll() is None
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([installed(program), *arguments], **quiet, **options) as process:
        try:
            eventually(answers)
            yield
        finally:
            process.kill()


@contextmanager
def behind_nginx(url, folder):
    """The URL of a reverse proxy with nginx's defaults: a new connection for each request."""
    port, kinds = free_port(), ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    (folder / "nginx.conf").write_text(f"""
        daemon off; master_process off; pid nginx.pid; events {{}}
        http {{
            access_log off; {" ".join(f"{kind}_temp_path {kind};" for kind in kinds)}
            server {{
                listen 127.0.0.1:{port};
                location / {{ proxy_pass {url}; proxy_set_header Host $http_host; }}
            }}
        }}""")
    program = shutil.which("nginx") or "/usr/sbin/nginx"
    with listening(port, program, "-p", folder, "-c", "nginx.conf", "-e", "stderr"):
        yield f"http://127.0.0.1:{port}"
