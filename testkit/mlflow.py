"""A real MLflow server on loopback, and a door in front of it that a test can shut."""

import os
import socket
import socketserver
import subprocess
import threading
from contextlib import contextmanager, suppress

import httpx

from testkit import ROOT
from testkit.programs import installed

# It has an environment of its own, which `make` builds, since it caps pyarrow below our version.
PYTHON = str(ROOT / ".venv" / "mlflow" / "bin" / "python")


@contextmanager
def mlflow_server(folder):
    """Yield its port. `mlflow server` would start the same app, in children that outlive a kill."""
    database = f"sqlite:///{folder}/mlflow.db"
    settings = {
        "_MLFLOW_SERVER_FILE_STORE": database,
        "_MLFLOW_SERVER_REGISTRY_STORE": database,
        "_MLFLOW_SERVER_ARTIFACT_ROOT": "mlflow-artifacts:/",
        "_MLFLOW_SERVER_ARTIFACT_DESTINATION": f"{folder}/artifacts",
        "_MLFLOW_SERVER_SERVE_ARTIFACTS": "true",
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "PYTHONDONTWRITEBYTECODE": "",  # it is installed uncompiled, and has thousands of modules
    }
    # Requests queue at the socket while the server starts, however long that takes.
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port, descriptor = listener.getsockname()[1], listener.fileno()
        app = ["-m", "uvicorn", "mlflow.server.fastapi_app:app", "--log-level=error"]
        command = [installed(PYTHON), *app, f"--fd={descriptor}"]
        process = subprocess.Popen(
            command, env=os.environ | settings, cwd=folder, pass_fds=[descriptor]
        )
    with process:
        try:
            for path in ("experiments", "registered-models"):  # these create the tables
                url = f"http://127.0.0.1:{port}/api/2.0/mlflow/{path}/search?max_results=1"
                httpx.get(url, trust_env=False, timeout=300).raise_for_status()
            yield port
        finally:
            process.kill()


class Door(socketserver.ThreadingTCPServer):
    """Passes requests on to a port. One that holds `shuts_on` is cut off, or else left hanging."""

    daemon_threads = True

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), _Passage)
        self.behind, self.shuts_on, self.hangs, self.heard = port, None, False, b""
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Passage(socketserver.BaseRequestHandler):
    def handle(self):
        door = self.server
        with suppress(OSError), socket.create_connection(("127.0.0.1", door.behind)) as server:
            threading.Thread(target=self._answer, args=(server,), daemon=True).start()
            while chunk := self.request.recv(65_536):
                door.heard += chunk
                if door.shuts_on is None or door.shuts_on not in chunk:
                    server.sendall(chunk)
                elif not door.hangs:
                    return

    def _answer(self, server):
        with suppress(OSError):
            while chunk := server.recv(65_536):
                self.request.sendall(chunk)
