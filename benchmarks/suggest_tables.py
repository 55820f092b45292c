"""The aDMSCN paper's Tables 2 to 4: trained as a first night would be, scored on the later rows.

python -m benchmarks.suggest_tables FOLDER --date 2016-05-22 --keep RESULTS

Every network gets our defaults' optimizer, dropout and epochs, and keeps its best epoch on dev.
"""

import datetime as dt
import functools
import tempfile
import warnings
from pathlib import Path

import numpy as np
import torch

from askahead.scoring.metrics import PER_ROW, Ranking
from askahead.scoring.popularity import Popularity
from askahead.scoring.scorer import rank
from askahead.tasks.suggest.loss import Objective
from askahead.tasks.suggest.scorers import OwnPastIntents
from askahead.tasks.suggest.train import dataset, plan_for
from askahead.training.trainer import Trainer
from benchmarks import suggest_rivals as rivals
from benchmarks.suggest_problem import Problem, task_for
from benchmarks.tabulating import figure, half_width, once, table_options

OURS = "askahead"
COUNTING = {"popularity": Popularity, "own past intents": OwnPastIntents}
CLASSIC = {"logistic regression": rivals.logistic_regression, "LightGBM": rivals.boosted_trees}
NETWORKS = ["MLP", "DCN", "DeepFM", "xDeepFM", "AutoInt"]
LOSSES = ["focal loss", "label normalization", "class weights"]
VARIANTS = {
    "features zero-filled, no bag": {},
    "last state, no trace attention": {},
    "no past intents": {"past_intents": 0},
    "no tree losses": {"tree_loss_weight": 0},
    "ratio-sensitive loss": {"ratio_loss_share": 1},
    **{loss: {} for loss in LOSSES},
    "paper preset": {"preset": "paper"},
}


def network(row: str, problem: Problem, seed: int, device: str) -> Ranking:
    training = {"seed": seed, "device": device}
    spec = task_for(problem.folder, model=VARIANTS.get(row), training=training).spec
    encoder = problem.encoder(spec.model)
    torch.manual_seed(seed)
    if row in NETWORKS:
        objective = rivals.Network(row, encoder, spec.model)
    else:
        objective = Objective(encoder, problem.tree, spec.model)
    if row in LOSSES:
        objective.intent_loss = rivals.OtherLoss(row, problem.train.labels)
    elif "no bag" in row:
        objective.model.bag = rivals.ConcatenatedBag(encoder, objective.model.bag.size)
    elif "no trace attention" in row:
        objective.model.trace = rivals.LastState(objective.model.trace)
    Trainer(objective, plan_for(spec, encoder), spec.training).fit(
        dataset(problem.train, encoder, spec.model.half_life_days),
        dataset(problem.dev, encoder, None),
        lambda done, total: None,
    )
    return problem.ranking_of(objective.model, encoder)


def classic(row: str, problem: Problem, seed: int) -> Ranking:
    parts = (problem.train, problem.dev, problem.test)
    train, dev, test = (rivals.as_matrix(each, problem.encoder()) for each in parts)
    known = problem.dev.labels >= 0
    with warnings.catch_warnings(action="ignore"):
        scores = CLASSIC[row](
            train, problem.train.labels, dev[known], problem.dev.labels[known], seed
        )
    return problem.ranking([scores(test)])


def run(row: str, problem: Problem, seed: int, device: str) -> dict:
    if row in COUNTING:
        scorer = COUNTING[row](problem.past.examples, problem.split.train)
        ranking = rank(scorer, problem.whole.examples, problem.rows, problem.whole)
    elif row in CLASSIC:
        ranking = classic(row, problem, seed)
    else:
        ranking = network(row, problem, seed, device)
    return {"ranks": ranking.ranks, "map": ranking.precisions.mean()}


def main() -> None:
    parser = table_options(__doc__, [OURS, *COUNTING, *CLASSIC, *NETWORKS, *VARIANTS])
    parser.add_argument("--date", type=dt.date.fromisoformat, required=True)
    parser.add_argument("--until", type=dt.date.fromisoformat, help="for tuning, before the test")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        problem = Problem(options.folder, options.date, options.until, Path(scratch))
        users = np.array(problem.users.tolist())

        def runs_of(row: str) -> list[dict]:
            seeds = range(1 if row in (*COUNTING, "logistic regression") else options.seeds)
            jobs = (functools.partial(run, row, problem, seed, options.device) for seed in seeds)
            return [once(options.keep, row, seed, job) for seed, job in enumerate(jobs)]

        def per_row(row: str, metric: str) -> np.ndarray:
            return np.mean([PER_ROW[metric](each["ranks"]) for each in runs_of(row)], axis=0)

        print(f"| model | HR@1 | HR@6 | MRR@6 | MAP | lead in HR@1 over {OURS} |\n{'|---' * 6}|")
        for row in options.rows:
            scores = [per_row(row, metric).mean() for metric in ("hr@1", "hr@6", "mrr@6")]
            scores.append(np.mean([each["map"] for each in runs_of(row)]))
            lead = per_row(row, "hr@1") - per_row(OURS, "hr@1")
            against = f"{figure(lead.mean(), True)} ± {figure(half_width(lead, users))}"
            cells = [row, *map(figure, scores), against * (row != OURS)]
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
