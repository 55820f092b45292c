"""Failures that come with an explanation, and so need no traceback."""

import difflib
import errno
import os
import re
from collections.abc import Iterable

HIDDEN = "***"

_SECRET_NAME = re.compile(r"(SECRET|TOKEN|PASSWORD|_KEY|_KEY_ID|WEBHOOK_URL)$")
_SHORTEST_SECRET = 8  # hiding "test" would garble a message, and give it away too
_IN_A_URL = re.compile(
    r"(?<=://)[^\s/'\"]+(?=@)"
    r"|(?<=://)(?=[^\s/@:]+:(?!\d+/))[^\s'\"]+(?=@)"  # an AWS secret may hold a slash
    r"|(?<=[?&])(?i:[\w-]*(signature|credential|token|password))=[^\s&'\",]+"
)


class AskaheadError(Exception):
    """Something went wrong, and the message says what and how to mend it."""

    exit_status = 1

    def __init__(self, message: str) -> None:
        super().__init__(redacted(message))


class Refusal(AskaheadError):
    """The spec, an option or the data cannot be used as given."""

    exit_status = 2


def is_disk_full(error: BaseException) -> bool:
    """DuckDB, Arrow and safetensors each have an error of their own, with the system's words."""
    return any(os.strerror(code) in str(error) for code in (errno.ENOSPC, errno.EDQUOT))


def explain(error: Exception, doing: str) -> AskaheadError:
    """Any error as one that says what went wrong, and what to do."""
    if isinstance(error, AskaheadError):
        return error
    if is_disk_full(error):
        return AskaheadError(
            f"{doing} failed: no space is left on the disk for working files. Free some, or set "
            "TMPDIR to a folder on a larger disk."
        )
    return AskaheadError(f"{doing} failed: {type(error).__name__}: {error}.")


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known word, or else lists them."""
    choices = list(known)
    if nearest := difflib.get_close_matches(word.lower(), choices, n=1):
        return f"Did you mean '{nearest[0]}'?"
    return f"Choose from: {some_of(choices, 20)}."


def some_of(names: Iterable[str], limit: int = 5) -> str:
    """The first few names, and how many more there are."""
    everything = list(names)
    more = f" and {len(everything) - limit} more" if len(everything) > limit else ""
    return ", ".join(everything[:limit]) + more


def redacted(text: str) -> str:
    """Hide the credentials in a message or log line, where a library might have quoted one."""
    secrets = {
        line.strip()
        for name, value in os.environ.items()
        if _SECRET_NAME.search(name)
        for line in value.splitlines()
    }
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= _SHORTEST_SECRET:
            text = text.replace(secret, HIDDEN)
    return _IN_A_URL.sub(HIDDEN, text)


def holds_credentials(url: str) -> bool:
    return bool(_IN_A_URL.search(url))
