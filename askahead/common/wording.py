"""Helpers that put figures, and names from users' data, into sentences."""

import datetime as dt
import difflib
import itertools
import re
from collections.abc import Iterable, Sequence

ANY_SPEC = "SPEC"
"""Stands for the spec's path in a command, where that path is not known."""

_LONGEST_NAME = 60
_MOST_DECIMALS = 6
_MOST_RANGES = 6


def shortened(name: str, longest: int = _LONGEST_NAME) -> str:
    """Cut a name from users' data to one short line, with no control codes."""
    line = " ".join(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", name).split())
    return line[:longest] + "…" * (len(line) > longest)


def quoted(name: str) -> str:
    return f"'{shortened(name)}'"


def nearest(name: str, known: Iterable[str], likeness: float = 0) -> str | None:
    """The known name that is spelt most like this one, if it has that likeness, from 0 to 1."""
    by_lower_case = {each.lower(): each for each in sorted(known)}
    found = difflib.get_close_matches(name.lower(), by_lower_case, n=1, cutoff=likeness)
    return by_lower_case[found[0]] if found else None


def nearest_name(name: str, known: Iterable[str]) -> str:
    return f"The nearest is {quoted(near)}." if (near := nearest(name, known)) else ""


def joined(words: Sequence[str]) -> str:
    """Join words as in "a, b and c"."""
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def counted(count: int, noun: str) -> str:
    """Write a count with its noun, as in "1 row" or "1,200 rows"."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def day_range(first: dt.date, last: dt.date) -> str:
    return str(first) if first == last else f"{first} to {last}"


def day_ranges(days: Iterable[dt.date]) -> str:
    """Write days as in "2026-03-02 to 2026-03-17 and 2026-03-19". Of many, count the oldest."""
    numbered = enumerate(sorted(set(days)))
    runs = [
        [day for _, day in run]
        for _, run in itertools.groupby(numbered, lambda pair: pair[1].toordinal() - pair[0])
    ]
    ranges = [day_range(run[0], run[-1]) for run in runs[-_MOST_RANGES:]]
    if earlier := sum(map(len, runs[:-_MOST_RANGES])):
        ranges.append(f"{counted(earlier, 'earlier day')} since {runs[0][0]}")
    return joined(ranges)


def scores(first: float, second: float) -> tuple[str, str]:
    """Format two scores with two decimals, or with as many as it takes to tell them apart."""
    decimals = _decimals_to_tell_apart({first, second}, "f", 2)
    return f"{first:.{decimals}f}", f"{second:.{decimals}f}"


def percents(first: float, second: float) -> tuple[str, str]:
    """Format two fractions as percentages that differ, and are 0% or 100% only if exactly so."""
    decimals = _decimals_to_tell_apart({first, second, 0, 1}, "%", 0)

    def percent(value: float) -> str:
        return f"{value:.{0 if value in (0, 1) else decimals}%}"

    return percent(first), percent(second)


def _decimals_to_tell_apart(values: set[float], style: str, fewest: int) -> int:
    for decimals in range(fewest, _MOST_DECIMALS + 1):
        if len({f"{value:.{decimals}{style}}" for value in values}) == len(values):
            return decimals
    return fewest
