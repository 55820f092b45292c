"""Failures that come with an explanation, and so need no traceback."""

import difflib
from collections.abc import Iterable


class AskaheadError(Exception):
    """Something went wrong, and the message says what and how to mend it."""

    exit_status = 1


class Refusal(AskaheadError):
    """The spec, an option or the data cannot be used as given."""

    exit_status = 2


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
