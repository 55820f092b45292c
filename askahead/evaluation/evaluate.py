"""Scores the candidate, the live model and the baselines on the same holdout."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from askahead.data.intent_tree import TREE_FILE, UNK, IntentTree
from askahead.data.owners import ONE_USERS_VALUE, owners_of, personal_values
from askahead.data.schema import column_key
from askahead.data.snapshot import Rows, Snapshot
from askahead.data.split import Split
from askahead.data.trained_rows import TrainedRows
from askahead.data.values import FeatureBinner, by_frequency, positions_in
from askahead.evaluation.bootstrap import paired_interval, resampling_groups
from askahead.evaluation.breakdown import break_down
from askahead.evaluation.refusals import refusals_unless_judged
from askahead.protocols.task import Task
from askahead.records.evaluation import (
    ALL_ROWS,
    CANDIDATE,
    HEAD_INTENTS,
    LIVE,
    POPULARITY,
    TAIL_INTENTS,
    Comparison,
    Evaluation,
)
from askahead.scoring.metrics import BEST_INTENT
from askahead.scoring.popularity import Popularity
from askahead.scoring.scorer import rank

_HEAD_SHARE = 0.8
_VALUES_PER_SLICE = 20
_BINS_PER_SLICE = 4
_FREQUENT_ROWS = 8  # holdout rows; with fewer, even a total loss is not significant
_MOST_INTENTS_GUARDED = 100

_ANCHOR = "anchor"

Mask = NDArray[np.bool_]


class EarlierModel(NamedTuple):
    bundle: Path
    trained: TrainedRows


def evaluate(
    task: Task,
    snapshot: Snapshot,
    split: Split,
    candidate: Path,
    live: Path | None,
    *,
    is_repair: bool = False,
    anchor: EarlierModel | None = None,
    memory: Path | None = None,
) -> Evaluation:
    """Score every model on the holdout, and compare the candidate with its rivals.

    Each bundle encodes the rows itself, so the models' features and intents may differ. `memory`
    is the one that the live model is served with, less the holdout.
    """
    table, rows, scorecard = snapshot.examples, split.holdout, task.scorecard
    popularity, group_ids = Popularity(table, split.train), resampling_groups(table, rows)
    bundles = {CANDIDATE: candidate} | ({LIVE: live} if live else {})
    scorers = {
        **{name: task.load_scorer(bundle, memory) for name, bundle in bundles.items()},
        **task.inference.baselines(snapshot, split.train),
        POPULARITY: popularity,
    }
    rankings = {name: rank(scorer, table, rows, snapshot) for name, scorer in scorers.items()}

    def compare(rival: str, name: str, mask: Mask, metric: str, tail: float) -> Comparison:
        ours, theirs = (rankings[each].per_row(metric)[mask] for each in (CANDIDATE, rival))
        low, high = paired_interval(ours - theirs, tail, group_ids[mask])
        return Comparison(
            rows_name=name,
            rows=len(ours),
            metric=metric,
            candidate=ours.mean(),
            rival=theirs.mean(),
            low=low,
            high=high,
        )

    labels = table.column("intent", rows)
    head = positions_in(popularity.head(_HEAD_SHARE), labels) >= 0
    by_column = list(_slices(task, snapshot, rows))
    slices = [(HEAD_INTENTS, head), (TAIL_INTENTS, ~head), *by_column]
    if scorecard.guards_intents:
        slices += _frequent_intents(labels)
    main, guarded, refusals = scorecard.main, scorecard.guards, None
    if task.unk_share:
        unk_share = task.unk_share(table, np.concatenate([split.train, split.dev]))
        if refusals := refusals_unless_judged(rankings[CANDIDATE], unk_share):
            main, guarded = BEST_INTENT, guarded if unk_share else ()
    counted = rankings[CANDIDATE].rows_of(main)
    guards = [(ALL_ROWS, rankings[CANDIDATE].rows_of(m), m) for m in (main, *guarded)]
    if is_repair:  # a model that learned to overuse a label would win on that label's rows
        guards, slices = guards[:1], by_column
    guards += [(name, mask & counted, main) for name, mask in slices]
    guards = [(name, mask, metric) for name, mask, metric in guards if mask.any()]
    tail = task.spec.gate.significance
    models = {name: rankings[name] for name in bundles}
    trees = {
        name: IntentTree.load(bundle / TREE_FILE).renamed(task.spec.intents)
        for name, bundle in bundles.items()
    }
    metrics = {name: ranking.summary(scorecard.shown) for name, ranking in rankings.items()}
    against_anchor = None
    unseen = counted & np.isin(rows, anchor.trained.untrained(table, rows) if anchor else [])
    if anchor and 2 * unseen.sum() >= counted.sum():
        rankings[_ANCHOR] = rank(task.load_scorer(anchor.bundle), table, rows, snapshot)
        against_anchor = compare(_ANCHOR, ALL_ROWS, unseen, main, tail)
    return Evaluation(
        rows=len(rows),
        metrics=metrics,
        against_popularity=compare(POPULARITY, *guards[0], tail),
        # Bonferroni correction: the guards share one false-alarm rate.
        against_live=[compare(LIVE, *guard, tail / len(guards)) for guard in guards if live],
        overconfidence=rankings[CANDIDATE].overconfidence,
        breakdown=break_down(snapshot, rows, models, trees, popularity, scorecard.main),
        is_repair=is_repair,
        against_anchor=against_anchor,
        refusals=refusals,
    )


def _frequent_intents(labels: pa.Array) -> Iterator[tuple[str, Mask]]:
    frequent = [name for name in by_frequency(labels, _FREQUENT_ROWS) if name != UNK]
    positions = positions_in(frequent, labels)
    for position, name in enumerate(frequent[:_MOST_INTENTS_GUARDED]):
        yield f"intent {name}", positions == position


def _slices(task: Task, snapshot: Snapshot, rows: Rows) -> Iterator[tuple[str, Mask]]:
    """Yield a name and a row mask for each value of each column in `gate.slices`."""
    for name in task.spec.gate.slices:
        key = column_key(name)
        cells = snapshot.examples.feature(key, rows)
        found = FeatureBinner.fit(cells, task.examples.schema.kind(key), _BINS_PER_SLICE).instances(
            cells
        )
        frequent = found.commonest()[:_VALUES_PER_SLICE]
        personal = personal_values(found, owners_of(snapshot.examples)[rows])
        shown = [ONE_USERS_VALUE if value in personal else value for value in found.names]
        slices = [(f"= {shown[code]}", found.rows[found.codes == code]) for code in frequent]
        slices.append(("is anything rarer", found.rows[~np.isin(found.codes, frequent)]))
        slices.append(("is absent", np.setdiff1d(np.arange(len(rows)), found.rows)))
        for description, positions in slices:
            yield f"{name} {description}", np.isin(np.arange(len(rows)), positions)
