"""Error analysis of a candidate, for the person who approves its release."""

import itertools
from collections import Counter
from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from askahead.data.intent_tree import IntentTree
from askahead.data.snapshot import Rows, Snapshot
from askahead.data.values import positions_in
from askahead.evaluation.describing import described
from askahead.records import evaluation
from askahead.records.evaluation import CANDIDATE, LIVE
from askahead.scoring.metrics import Ranking
from askahead.scoring.popularity import Popularity

_BANDS = {"Commonest": 0.5, "Common": 0.8, "Uncommon": 0.95, "Rare or new": np.inf}
_INTENTS_IN_MIX, _CONFUSIONS, _CASES, _GROUPS, _NAMES_SHOWN = 15, 10, 6, 24, 8


def break_down(
    snapshot: Snapshot,
    rows: Rows,
    models: Mapping[str, Ranking],
    trees: Mapping[str, IntentTree],
    popularity: Popularity,
    metric: str,
) -> evaluation.Breakdown:
    """Analyse the scores. `models` and `trees` hold the candidate, and the live model if any."""
    ours, theirs = models[CANDIDATE], models.get(LIVE)

    def cases(right: Ranking, wrong: Ranking) -> evaluation.Cases:
        positions = np.flatnonzero((right.ranks <= 1) & (wrong.ranks > 1))
        shown = np.sort(np.random.default_rng(0).permutation(positions)[:_CASES])
        examples = [
            evaluation.Case(
                row=row,
                truth=ours.truth[at],
                live=models[LIVE].answers[at],
                candidate=ours.answers[at],
            )
            for at, row in zip(
                shown,
                described(snapshot.examples, rows[shown], snapshot.info.features, among=rows),
                strict=True,
            )
        ]
        return evaluation.Cases(count=len(positions), examples=examples)

    return evaluation.Breakdown(
        bands=list(_bands(models, popularity, metric)),
        mix=_mix({"truth": ours.truth} | {name: each.answers for name, each in models.items()}),
        confusions=_confusions(ours),
        fixed=cases(ours, theirs) if theirs else None,
        broken=cases(theirs, ours) if theirs else None,
        tree=_tree_summary(trees[CANDIDATE], trees.get(LIVE)),
    )


def _bands(
    models: Mapping[str, Ranking], popularity: Popularity, metric: str
) -> Iterator[evaluation.Band]:
    """Score by band. An intent's band is set by the share of training rows in commoner intents."""
    truth = models[CANDIDATE].truth
    covered = np.append(popularity.shares.cumsum() - popularity.shares, 1)  # a new intent is last
    before = covered[positions_in(popularity.intents, pa.array(truth))]
    for name, (low, high) in zip(_BANDS, itertools.pairwise([0, *_BANDS.values()]), strict=True):
        if (inside := (before >= low) & (before < high)).any():
            scores = {model: each.per_row(metric)[inside].mean() for model, each in models.items()}
            intents = len(set(truth[inside]))
            yield evaluation.Band(name=name, intents=intents, rows=inside.sum(), scores=scores)


def _mix(columns: Mapping[str, NDArray[np.object_]]) -> dict[str, dict[str, float]]:
    """Return each common intent's share of each column, with all other intents pooled."""
    counts = {name: Counter(column) for name, column in columns.items()}
    shown = [intent for intent, _ in sum(counts.values(), Counter()).most_common(_INTENTS_IN_MIX)]
    mix = {
        intent: {name: each[intent] / each.total() for name, each in counts.items()}
        for intent in sorted(shown, key=lambda intent: -counts["truth"][intent])
    }
    rest = {name: max(0, 1 - sum(shares[name] for shares in mix.values())) for name in counts}
    return mix | ({"(all others)": rest} if max(rest.values()) > 1e-9 else {})


def _confusions(ranking: Ranking) -> list[evaluation.Confusion]:
    wrong, totals = ranking.truth != ranking.answers, Counter(ranking.truth)
    pairs = Counter(zip(ranking.truth[wrong], ranking.answers[wrong], strict=True))
    return [
        evaluation.Confusion(truth=truth, answer=answer, rows=rows, share=rows / totals[truth])
        for (truth, answer), rows in pairs.most_common(_CONFUSIONS)
    ]


def _tree_summary(tree: IntentTree, before: IntentTree | None) -> evaluation.TreeView:
    groups = tree.groups()
    changes = {}
    if before:
        then = dict(zip(before.intents, before.levels[-1], strict=True))
        kept = [[intent for intent in group if intent in then] for group in groups]
        usual = [Counter(map(then.get, group)).most_common(1) for group in kept]
        changed = {
            "New": [intent for intent in tree.intents if intent not in then],
            "Gone": sorted(then.keys() - {*tree.intents}),
            "Moved": [
                i for g, top in zip(kept, usual, strict=True) for i in g if then[i] != top[0][0]
            ],
        }
        changes = {
            change: evaluation.Names(count=len(names), some=names[:_NAMES_SHOWN])
            for change, names in changed.items()
        }
    return evaluation.TreeView(
        intents=len(tree.intents),
        group_count=len(groups),
        groups=[evaluation.Group(size=len(g), intents=g[:_NAMES_SHOWN]) for g in groups[:_GROUPS]],
        changes=changes,
    )
