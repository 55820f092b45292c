"""Whether the quotation marks in a tab-separated file are quoting, or the user's own."""

import csv
from collections.abc import Sequence


def quotes_are_text(lines: Sequence[str], width: int) -> bool:
    """Such files seldom quote. They do not if each line is a row, and quoting would spoil that."""
    filled = [line for line in lines if line.strip()]
    if any(line.count("\t") + 1 != width for line in filled):
        return False
    try:
        return [len(row) for row in csv.reader(filled, delimiter="\t", strict=True)] != [
            width
        ] * len(filled)
    except csv.Error:
        return True
