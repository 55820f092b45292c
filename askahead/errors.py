"""Errors that are shown as a message with no traceback, and the redaction of credentials."""

import difflib
import errno
import os
import re
from collections.abc import Iterable

HIDDEN = "***"

_SECRET_NAME = re.compile(r"(SECRET|TOKEN|PASSWORD|_KEY|_KEY_ID|WEBHOOK_URL)$")
_SHORTEST_SECRET = 8  # hiding "test" would garble messages, and the gaps would reveal it
_IN_A_URL = re.compile(
    r"(?<=://)[^\s/'\"]+(?=@)"
    r"|(?<=://)(?=[^\s/@:]+:(?!\d+/))[^\s'\"]+(?=@)"  # an AWS secret may hold a slash
    r"|(?<=[?&])(?i:[\w-]*(signature|credential|token|password))=[^\s&'\",]+"
)


class AskaheadError(Exception):
    """An error whose message says what went wrong and how to fix it."""

    exit_status = 1

    def __init__(self, message: str) -> None:
        super().__init__(redacted(message))


class Refusal(AskaheadError):
    """The spec, an option or the data cannot be used as given."""

    exit_status = 2


def is_disk_full(error: BaseException) -> bool:
    """Detect a full disk by the message, as DuckDB, Arrow and safetensors raise their own types."""
    return any(os.strerror(code) in str(error) for code in (errno.ENOSPC, errno.EDQUOT))


def explain(error: Exception, doing: str) -> AskaheadError:
    """Wrap any error in an AskaheadError. `doing` names the activity that failed."""
    if isinstance(error, AskaheadError):
        return error
    if is_disk_full(error):
        return AskaheadError(
            f"{doing} failed: no space is left on the disk for working files. Free some, or set "
            "TMPDIR to a folder on a larger disk."
        )
    return AskaheadError(f"{doing} failed: {type(error).__name__}: {error}.")


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """Return a sentence that suggests the closest known word, or else lists the choices."""
    choices = list(known)
    if nearest := difflib.get_close_matches(word.lower(), choices, n=1):
        return f"Did you mean '{nearest[0]}'?"
    return f"Choose from: {some_of(choices, 20)}."


def some_of(names: Iterable[str], limit: int = 5) -> str:
    """Join the first few names with commas, and say how many more there are."""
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
