"""The threads that keep a worker in step with its stores and its databases."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from askahead.errors import redacted

_logger = logging.getLogger("askahead")


class Poll(NamedTuple):
    """Work that is repeated on a thread of its own, so that a slow one holds no other up."""

    subject: str
    seconds: float
    work: Callable[[], None]


@contextmanager
def polling(polls: list[Poll]) -> Iterator[None]:
    stop = threading.Event()
    for poll in polls:
        threading.Thread(target=_repeat, args=(poll, stop), daemon=True).start()
    try:
        yield
    finally:
        stop.set()


def _repeat(poll: Poll, stop: threading.Event) -> None:
    last_error = ""
    # All workers wake at the same moments, so that they take a new version together.
    while not stop.wait(poll.seconds - time.monotonic() % poll.seconds):
        try:
            poll.work()
            if last_error:
                _logger.info("%s: working again", poll.subject)
            last_error = ""
        except Exception as error:  # whatever the cause, the next try may work
            if str(error) != last_error and not stop.is_set():
                _logger.error("%s: %s", poll.subject, redacted(str(error)))
            last_error = str(error)
