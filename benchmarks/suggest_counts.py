"""What fresh counts add to aDMSCN and to its rivals: trained once, scored on the later rows.

python -m benchmarks.suggest_counts FOLDER --date 2016-05-22 --keep RESULTS

Each later row is scored with the counts of its last midnight. A rival "with counts" takes
aDMSCN's place in the blend. The ranker has the counts themselves as its inputs.
"""

import datetime as dt
import functools
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import lightgbm
import numpy as np
import torch

from askahead.tasks.suggest.blend.candidates import CANDIDATES, Candidates
from askahead.tasks.suggest.blend.counted_rows import CountedRows
from askahead.tasks.suggest.blend.fit import fit_blend
from askahead.tasks.suggest.blend.info import BlendInfo
from askahead.tasks.suggest.blend.network import Inputs
from askahead.tasks.suggest.blend.sample import BLEND_FOLDER, IS_DEV_FILE, write_sample
from benchmarks.suggest_problem import Problem, task_for
from benchmarks.suggest_tables import CLASSIC, NETWORK_ALONE, classic, network, print_table
from benchmarks.tabulating import table_options

OURS, COUNTS_ALONE, RANKER = "askahead", "counts alone", "LightGBM ranker on the counts"
WITH_COUNTS = {OURS: NETWORK_ALONE} | {f"{name} with counts": name for name in CLASSIC}
ROWS = [OURS, COUNTS_ALONE, NETWORK_ALONE, RANKER, *list(WITH_COUNTS)[1:], *CLASSIC]


class Models:
    """Trains each model once for all the rows that need it."""

    def __init__(self, problem: Problem, seed: int, device: str) -> None:
        self.problem, self.seed, self.device = problem, seed, device
        self.spec = spec = task_for(problem.folder, training={"seed": seed}).spec
        self.encoder = encoder = problem.encoder()
        self.info = BlendInfo.of(spec, encoder, problem.past.examples, problem.split.train)
        write_sample(spec, problem.past, problem.split, encoder, problem.scratch)
        whole = problem.whole
        self.test = CountedRows.of(spec, encoder, whole.examples, problem.rows, whole)
        self.alone, self.blend = functools.cache(self._alone), functools.cache(self._blend)

    def _alone(self, name: str) -> Callable:
        if name in CLASSIC:
            return classic(name, self.problem, self.seed)
        return network(name, self.problem, self.seed, self.device)[0]

    def _blend(self, name: str):
        scores = self.alone(name)
        return fit_blend(self.spec, self.encoder, self.info, self.problem.scratch, scores)[0]

    def _no_network(self, batch: dict) -> np.ndarray:
        return np.zeros((len(batch["bag"]), len(self.encoder.intents)), np.float32)

    def _candidates(self, counted: CountedRows, scores: Callable) -> Iterator[tuple]:
        for batch in counted.by_day(self.spec, self.encoder, self.info):
            by_network = scores(counted.examples.batch(batch.rows, self.encoder))
            yield batch, batch.counts.candidates(batch.requests, by_network)

    def _ranked(self, scores: Callable, blended: Callable[[Candidates], np.ndarray]):
        def batches() -> Iterator[np.ndarray]:
            for batch, found in self._candidates(self.test, scores):
                yield batch.widened(found.spread(blended(found)))

        return self.problem.ranking(batches(), self.test.intents)

    def _ranker(self) -> Callable[[Candidates], np.ndarray]:
        """LambdaRank on the rows that the blend trains on, stopped early on the dev rows."""
        counted = CountedRows.load(self.problem.scratch / BLEND_FOLDER)
        is_dev = np.load(self.problem.scratch / BLEND_FOLDER / IS_DEV_FILE)
        parts = [
            (_as_columns(found), found.columns == batch.labels(counted)[:, None])
            for batch, found in self._candidates(counted, self._no_network)
        ]
        columns, labels = map(np.concatenate, zip(*parts, strict=True))
        train, dev = (
            lightgbm.Dataset(
                np.vstack(columns[rows]), labels[rows].ravel(), group=[CANDIDATES] * rows.sum()
            )
            for rows in (~is_dev, is_dev)
        )
        settings = {"objective": "lambdarank", "eval_at": 6, "num_leaves": 15, "max_bin": 63}
        settings |= {"feature_fraction": 0.5, "lambda_l2": 10, "seed": self.seed, "verbose": -1}
        stop = lightgbm.early_stopping(30, verbose=False)
        booster = lightgbm.train(settings, train, 200, [dev], callbacks=[stop])

        def scores(found: Candidates) -> np.ndarray:
            odds = np.exp(booster.predict(np.vstack(_as_columns(found)))).reshape(-1, CANDIDATES)
            return np.pad(odds, [(0, 0), (0, 1)])

        return scores

    @torch.no_grad()
    def _run(self, model: Callable, found: Candidates) -> np.ndarray:
        return model(*map(torch.from_numpy, found.inputs.values())).numpy()

    def ranking(self, row: str):
        if row == RANKER:
            return self._ranked(self._no_network, self._ranker())
        if row == COUNTS_ALONE:
            counts = self.blend(NETWORK_ALONE).counts
            alone = functools.partial(self._run, lambda *inputs: counts(Inputs(*inputs)).exp())
            return self._ranked(self._no_network, alone)
        if name := WITH_COUNTS.get(row):
            return self._ranked(self.alone(name), functools.partial(self._run, self.blend(name)))
        return self.problem.ranking_of(self.alone(row), self.encoder)


def _as_columns(found: Candidates) -> np.ndarray:
    """Each candidate's counts and shares: overall, the user's own, and under the best keys."""
    x = found.inputs
    pairs = [(x[name], x[f"{name}_total"][:, None]) for name in ("overall", "own")]
    pairs.append((x["keyed"][:, :, :4], x["keyed_total"][:, None, :4]))
    columns = [each for count, total in pairs for each in (count, count / (total + 1))]
    columns += [x["gain"][:, None, :4].repeat(CANDIDATES, 1), found.columns]
    columns.append(x["age"][:, None].repeat(CANDIDATES, 1))
    flat = [each.reshape(*found.columns.shape, -1) for each in columns]
    return np.concatenate(flat, -1, dtype=np.float32)


def main() -> None:
    parser = table_options(__doc__, ROWS)
    parser.add_argument("--date", type=dt.date.fromisoformat, required=True)
    parser.add_argument("--until", type=dt.date.fromisoformat, help="the last day to score")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        problem = Problem(options.folder, options.date, options.until, Path(scratch))
        models = functools.cache(lambda seed: Models(problem, seed, options.device))
        print_table(problem, options, OURS, lambda row, seed: models(seed).ranking(row))


if __name__ == "__main__":
    main()
