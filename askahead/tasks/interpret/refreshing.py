"""Brings a version's examples up to date with the labels of a snapshot."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa

from askahead.data.labels import is_click, is_review, unbiased_labels
from askahead.data.owners import users_of
from askahead.data.snapshot import Rows, Table
from askahead.protocols.memory import HeldBack, MemoryInputs
from askahead.records.forgotten import Speaker
from askahead.spec.intents import IntentChanges
from askahead.spec.release import GateSettings
from askahead.tasks.interpret.inference.distinct import (
    LabelledTurn,
    capped,
    distinct,
    labelled_turns,
)
from askahead.tasks.interpret.inference.examples import (
    EXAMPLES_FILE,
    MADE_UP,
    SPEAKER_COLUMNS,
    Examples,
)
from askahead.tasks.interpret.inference.interpreter import index_of, intents_with, remembered
from askahead.tasks.interpret.inference.neighbours import Vectors, unit
from askahead.tasks.interpret.inference.network import Network
from askahead.tasks.interpret.inputs.tables import Chats, chats_around

_EXAMPLES_CHECKED = 1_000
_MOST_LOST = 0.1  # the fraction of its own examples that a version may answer otherwise


@dataclass(frozen=True)
class Labels:
    """A table's distinct labelled turns: reviewed ones, then written ones, then the newest."""

    table: Table
    chats: Chats
    unbiased: list[LabelledTurn]
    clicked: list[LabelledTurn]
    """The turns that only users have labelled."""

    @classmethod
    def of(cls, table: Table, gate: GateSettings, in_context: bool) -> Self:
        chats = chats_around(table, np.flatnonzero(table.labelled))
        chats = chats if in_context else chats.alone()
        turns = labelled_turns(chats.conversations)
        rows, reviewed, clicked = (
            _rows(chats, turns),
            is_review(table),
            ~unbiased_labels(table, gate),
        )
        newest = -table.column("row_order").to_numpy()[rows], -table.times[rows]
        order = np.lexsort((*newest, ~table.undated[rows], ~reviewed[rows]))
        found: dict[int, LabelledTurn] = {}
        for source in (reviewed, ~reviewed & ~clicked, clicked):  # each overrules the next
            for turn in distinct(turns[at] for at in order[source[rows[order]]]):
                found.setdefault(turn.key, turn)
        turns = list(found.values())
        by_source = {False: list[LabelledTurn](), True: []}
        for turn, is_clicked in zip(turns, clicked[_rows(chats, turns)].tolist(), strict=True):
            by_source[is_clicked].append(turn)
        return cls(table, chats, by_source[False], by_source[True])


def refreshed(
    version: str, bundle: Path, labels: Labels, inputs: MemoryInputs, changes: IntentChanges
) -> Examples:
    """The version's own examples that the data still has, as now labelled, and the newer ones.

    A click counts only if the gate has judged it, or one user could change everyone's answer.
    """
    network, own = Network(bundle), Examples.load(bundle / EXAMPLES_FILE)
    own = own.labelled([changes.of(intent) or intent for intent in own.intents])
    judged = {*zip(own.keys.tolist(), own.intents, strict=True)}
    kept = [turn for turn in labels.unbiased + labels.clicked if turn[:2] in judged]
    turns = kept + capped(turn for turn in labels.unbiased if turn[:2] not in judged)
    earlier = remembered(network.info, inputs.previous)
    is_added, rows = np.arange(len(turns)) >= len(kept), _rows(labels.chats, turns)
    days = labels.table.days[rows]
    examples = Examples.of(
        _vectors(network, labels.chats, turns, own + earlier if earlier else own),
        key=[turn.key for turn in turns],
        intent=[turn.intent for turn in turns],
        is_added=is_added,
        is_written=np.isnat(days) & ~is_click(labels.table)[rows],
        day=pa.array(days, mask=np.isnat(days) | ~is_added),
        **_speakers(labels.table, rows, inputs.salt),
    )
    examples += own.only(own.keys == MADE_UP) + _centroids(own, without={*examples.intents})
    _check(version, own, examples, intents_with(network.info, examples))
    return examples


def _vectors(network: Network, chats: Chats, turns: list[LabelledTurn], known: Examples) -> Vectors:
    """Embed only the turns that have no vector yet."""
    rows = {key: row for row, key in enumerate(known.keys.tolist())}
    new = [turn for turn in turns if turn.key not in rows]
    rows |= {turn.key: row for row, turn in enumerate(new, start=len(known))}
    vectors = np.concatenate([known.vectors, network.embed(chats.conversations, new)])
    return vectors[[rows[turn.key] for turn in turns]]


def _centroids(own: Examples, without: set[str]) -> Examples:
    """One example for each intent whose rows are gone. Only a retrain takes an intent away."""
    own = own.only(own.keys != MADE_UP)
    intents, vectors = np.array(own.intents, object), own.vectors
    gone = sorted({*intents} - without)
    sums = np.array([vectors[intents == intent].sum(axis=0) for intent in gone])
    return Examples.of(
        unit(sums.reshape(-1, vectors.shape[1])), key=[MADE_UP] * len(gone), intent=gone
    )


def _check(version: str, own: Examples, examples: Examples, intents: list[str]) -> None:
    """Refuse labels that would undo what the gate judged, such as a list sorted by one column."""
    sample = np.flatnonzero(own.keys != MADE_UP)[:_EXAMPLES_CHECKED]
    truth = np.array(own.intents, object)[sample]
    rows = {key: row for row, key in enumerate(examples.keys.tolist())}
    left_out = [rows.get(key) for key in own.keys[sample].tolist()]
    vectors, names = own.vectors[sample], np.array(intents, object)
    before = names[index_of(own, intents).likeness(vectors, sample.tolist()).argmax(axis=1)]
    after = names[index_of(examples, intents).likeness(vectors, left_out).argmax(axis=1)]
    is_lost = (before == truth) & (after != truth)
    if is_lost.mean() > _MOST_LOST:
        raise HeldBack(
            f"With tonight's labels, {version} would give another intent to {is_lost.mean():.0%} "
            "of the examples that it learned from, so it keeps the examples that it had. Check "
            "that each label is still beside its text. If so, a retrain takes the new labels."
        )


def _rows(chats: Chats, turns: list[LabelledTurn]) -> Rows:
    return np.array([chats.rows[turn.chat][turn.turn] for turn in turns], np.int64)


def _speakers(table: Table, rows: Rows, salt: str) -> dict[str, list[str | None]]:
    columns = (table.column("shop_id"), users_of(table), table.column("conversation_id"))
    ids = zip(*(column.take(rows).to_pylist() for column in columns), strict=True)
    digests = [Speaker(*each).digested(salt) for each in ids]
    return {name: [each[at] for each in digests] for at, name in enumerate(SPEAKER_COLUMNS)}
