"""Chooses the rows that a search for topics reads."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

import numpy as np

from askahead.data.intent_tree import UNK
from askahead.data.labels import is_review, unbiased_labels
from askahead.data.period import Period
from askahead.data.snapshot import Rows, Table
from askahead.data.values import positions_in
from askahead.tasks.interpret.spec import InterpretSpec

_ENOUGH_TURNS, _MOST_DAYS = 200, 7
_MOST_UNDATED_TURNS, _MOST_EARLIER_TURNS, _MOST_UNK_TURNS = 2_000, 800, 400
_MOST_EXAMPLES = 2_400
_FEWEST_PER_INTENT, _MOST_PER_INTENT = 6, 80


@dataclass(frozen=True)
class Selection:
    recent: Rows
    """The turns to cluster."""
    earlier: Rows
    """A sample of the turns before those, for the trend."""
    examples: Rows
    """A sample of each known intent's labelled turns."""
    off_topic: Rows
    """The newest turns that people had already labelled UNK."""

    @classmethod
    def of(cls, period: Period, spec: InterpretSpec, live_intents: Collection[str]) -> Self:
        snapshot, table = period.snapshot, period.snapshot.examples
        labelled = snapshot.window(spec.training.window_days, labelled=True)
        is_unk = positions_in([UNK], table.column("intent")) == 0
        is_reviewed = is_review(table) & table.labelled

        # An undated row with an intent is an example that someone wrote, and not traffic.
        is_traffic = ~table.undated | ~table.labelled | is_unk
        recent, days = period.rows[is_traffic[period.rows]], period.days
        is_undated = table.undated[recent]
        newest_undated = _newest_first(table, recent[is_undated])[:_MOST_UNDATED_TURNS]
        recent = np.union1d(newest_undated, recent[~is_undated])
        while len(recent) < _ENOUGH_TURNS and days < _MOST_DAYS:
            days += 1
            recent = np.union1d(recent, snapshot.recent(days))
        earlier = snapshot.window(days + spec.drift.reference_days)
        earlier = np.setdiff1d(earlier[~(table.undated & table.labelled)[earlier]], recent)

        # Tonight's labels may only echo the bot's answers, unless they name a new intent.
        is_new = positions_in([*live_intents], table.column("intent")) < 0
        is_deliberate = is_reviewed | is_new | table.undated
        examples = labelled[~is_unk[labelled]]
        examples = examples[is_deliberate[examples] | ~np.isin(examples, period.rows)]
        unk = labelled[is_unk[labelled] & (is_reviewed[labelled] | ~np.isin(labelled, recent))]
        return cls(
            recent,
            sample(earlier, _MOST_EARLIER_TURNS),
            _examples(table, examples, unbiased_labels(table, spec.gate)),
            np.sort(_newest_first(table, unk)[:_MOST_UNK_TURNS]),
        )


def sample(rows: Rows, most: int) -> Rows:
    return np.sort(np.random.default_rng(0).permutation(rows)[:most])


def examples_per_intent(intents: int) -> int:
    return int(np.clip(_MOST_EXAMPLES // intents, _FEWEST_PER_INTENT, _MOST_PER_INTENT))


def _examples(table: Table, rows: Rows, is_unbiased: np.typing.NDArray[np.bool_]) -> Rows:
    """Sample each intent. Its newest rows are all taken, so that new labels count at once."""
    if not len(rows):
        return rows
    intents = np.zeros(len(table), int)
    intents[rows] = table.column("intent", rows).dictionary_encode().indices.to_numpy()
    rows, count = _newest_first(table, rows), intents.max() + 1
    most, chosen = examples_per_intent(count), []
    for intent in range(count):
        own = rows[intents[rows] == intent]
        if is_unbiased[own].any():  # a click on a wrong answer must not make its topic known
            own = own[is_unbiased[own]]
        newest = np.union1d(own[: most // 2], own[table.undated[own]][: most // 2])
        chosen += [newest, sample(np.setdiff1d(own, newest), most - len(newest))]
    return np.sort(np.concatenate(chosen))


def _newest_first(table: Table, rows: Rows) -> Rows:
    """Sort reviewed rows first, then by time, and undated rows by their place in the files."""
    places = table.column("row_order", rows).to_numpy()
    return rows[np.lexsort((places, table.times[rows], is_review(table)[rows]))[::-1]]
