"""Scores the candidate, the live model and the baselines on the same holdout."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from askahead.data.intent_tree import TREE_FILE, IntentTree
from askahead.data.snapshot import Snapshot
from askahead.data.split import Split
from askahead.data.trained_rows import TrainedRows
from askahead.evaluation.bootstrap import resampling_groups
from askahead.evaluation.breakdown import break_down
from askahead.evaluation.refusals import refusals_unless_judged
from askahead.evaluation.slices import (
    Mask,
    Slice,
    column_slices,
    compared,
    intent_slices,
    popularity_slices,
)
from askahead.protocols.task import Task
from askahead.records.evaluation import (
    ALL_ROWS,
    CANDIDATE,
    LIVE,
    POPULARITY,
    Comparison,
    Evaluation,
)
from askahead.scoring.metrics import BEST_INTENT
from askahead.scoring.popularity import Popularity
from askahead.scoring.scorer import rank

_ANCHOR = "anchor"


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
        return compared(
            rankings[CANDIDATE], rankings[rival], Slice(name, mask), metric, tail, group_ids
        )

    by_column = list(column_slices(task, table, rows))
    slices = [*popularity_slices(popularity, table.column("intent", rows)), *by_column]
    if scorecard.guards_intents:
        slices += intent_slices(table.column("intent", rows))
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
