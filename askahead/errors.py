"""Failures that come with an explanation, and so need no traceback."""

import difflib
import errno
import os
from collections.abc import Iterable

from askahead.credentials import redacted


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
