"""Brings MLflow up to date with the store, in a process that cannot hold its caller up for long.

MLflow's client takes its time limits from the environment, and has none for a whole exchange.
"""

import logging
import os
import subprocess
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from askahead.errors import AskaheadError
from askahead.registry.store import Store
from askahead.spec.base import Spec

OUT_OF_DATE = "MLflow is out of date, until a later run or release reaches it."

_TIMEOUT_VARIABLE, _USUAL_TIMEOUT = "MLFLOW_HTTP_REQUEST_TIMEOUT", 5
_TIMEOUTS_FOR_A_BACKLOG, _TIMEOUTS_IN_ALL = 2, 6
_SECONDS_TO_RETRY = 60

_logger = logging.getLogger(__name__)


def update_mlflow(spec: Spec) -> None:
    """Send whatever MLflow lacks, if the spec names a server. Raise if that fails."""
    if not (url := spec.tracking.mlflow):
        return
    given = os.environ.get(_TIMEOUT_VARIABLE, "")
    timeout = int(given) if given.isdecimal() else _USUAL_TIMEOUT
    environment = os.environ | {
        _TIMEOUT_VARIABLE: str(timeout),
        "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",  # the next update is the retry
        "MLFLOW_TRACKING_URI": url,
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "PYTHONUTF8": "1",
    }
    try:
        result = subprocess.run(
            [
                sys.executable,
                "-P",
                "-m",
                "askahead.tracking",
                f"{_TIMEOUTS_FOR_A_BACKLOG * timeout}",
            ],
            input=spec.model_dump_json(),
            capture_output=True,
            encoding="utf-8",
            env=environment,
            timeout=_TIMEOUTS_IN_ALL * timeout,
        )
    except subprocess.TimeoutExpired as error:
        raise AskaheadError(
            f"{url} took more than {error.timeout:.0f} seconds. To wait longer, raise "
            f"{_TIMEOUT_VARIABLE} from {timeout}."
        ) from None
    except OSError as error:
        raise AskaheadError(f"Its client could not be started: {error.strerror}.") from error
    if result.returncode:
        cause = result.stdout.strip().rpartition("\n")[2]
        raise AskaheadError(cause or "Its client ended without a message.")


@contextmanager
def following_canaries(specs: Iterable[Spec], poll_seconds: float) -> Iterator[None]:
    """Update MLflow in the background whenever a server has ended a canary."""
    stop = threading.Event()
    for spec in (spec for spec in specs if spec.tracking.mlflow):
        threading.Thread(target=_follow, args=(spec, poll_seconds, stop), daemon=True).start()
    try:
        yield
    finally:
        stop.set()


def _follow(spec: Spec, poll_seconds: float, stop: threading.Event) -> None:
    """Other changes are left to whoever made them, so that two never register one version."""
    sent, store, seconds = None, Store(spec), poll_seconds
    while not stop.wait(seconds):
        try:
            last = next(reversed(store.pointer().audit), None)
            if last and last.actor == "server" and last != sent:
                update_mlflow(spec)
                _logger.info("%s: MLflow is up to date.", spec.name)
            sent, seconds = last, poll_seconds
        except AskaheadError as error:
            _logger.warning("%s: MLflow is out of date. %s", spec.name, error)
            seconds = _SECONDS_TO_RETRY
