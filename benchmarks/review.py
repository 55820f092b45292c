"""What the review queue saves over labelling at random, and what the audit of labels finds.

python -m benchmarks.review DATA --keep FOLDER [--seeds 5] [--plot docs/images/review.png]

The ranking, the topics and the audit are the product's, on its own vectors. The learner is a
stand-in: logistic regression on those frozen vectors, since each curve takes dozens of retrains.
`--score dev` uses rows held back from `train`, for tuning.
"""

import argparse
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

from askahead.data.intent_tree import UNK
from askahead.records.review import ReviewItem, ReviewTurn
from askahead.tasks.interpret.inference.meaning import Meaning
from askahead.tasks.interpret.inference.neighbours import unit
from askahead.tasks.interpret.review.audit import vote
from askahead.tasks.interpret.review.ranking import POOL, Candidates, rank
from askahead.tasks.interpret.review.topics import topics_among
from benchmarks.accuracy import askahead

DATA_SETS = ("banking77", "clinc150")
STEP, MOST = 100, 1_000
FIRST_EXAMPLES, MISSING_SHARE = 5, 0.1
WRONG_SHARE, LOOKED_AT = 0.03, 0.05


class Rows(NamedTuple):
    texts: np.ndarray
    intents: np.ndarray
    vectors: np.ndarray

    def at(self, rows: np.ndarray) -> "Rows":
        return Rows(*(column[rows] for column in self))


def read(data: Path, name: str, part: str, keep: Path) -> Rows:
    table = pd.read_csv(data / name / f"{part}.csv", na_filter=False)
    if not (cache := keep / f"{name}-{part}.npy").exists():
        np.save(cache, Meaning(any_bundle(data, keep)).vectors(table["text"]))
    return Rows(table["text"].to_numpy(object), table["intent"].to_numpy(object), np.load(cache))


def any_bundle(data: Path, keep: Path) -> Path:
    """Every version that starts from the default encoder has the same vectors."""
    if not (keep / "store").exists():
        keep.mkdir(parents=True, exist_ok=True)
        table = pd.read_csv(data / "banking77" / "train.csv").groupby("intent").head(30)[:150]
        table.to_csv(keep / "few.csv", index=False)
        (keep / "x.yaml").write_text("{name: x, task: interpret, data: {turns: few.csv}}")
        askahead("run", keep / "x.yaml")
    return next((keep / "store" / "x" / "versions").iterdir())


def learner(examples: Rows) -> LogisticRegression:
    model = LogisticRegression(C=30, class_weight="balanced")
    return model.fit(examples.vectors, examples.intents)


def from_the_queue(
    train: Rows, known: np.ndarray, confirmed: np.ndarray, model, draw: np.random.Generator
) -> np.ndarray:
    """One night: a sample of the unlabelled rows is the traffic, and the first turns get labels."""
    examples = train.at(known)
    sample = draw.permutation(np.setdiff1d(np.arange(len(train.texts)), known))[:POOL]
    suspects = known[vote(examples.vectors, [*examples.intents]).suspects]
    rows = np.concatenate([sample, suspects[~np.isin(suspects, confirmed)]])
    items = [
        ReviewItem(
            turn=ReviewTurn(text=train.texts[row], request_id=str(row)),
            reason="random" if at < len(sample) else "suspect",
            label=None if at < len(sample) else train.intents[row],
        )
        for at, row in enumerate(rows)
    ]
    vectors = train.vectors[rows]
    scores = model.predict_proba(vectors).astype(np.float32)
    found = Candidates(items, vectors, scores, [*model.classes_], len(sample))
    turns = [each.turn for each in items[: len(sample)]]
    topics = topics_among(turns, vectors[: len(sample)], examples.vectors, [*examples.intents])
    queue = rank(found, {}, examples.vectors, topics, STEP, int(draw.integers(2**31)))
    return np.array([int(each.turn.request_id) for each in queue[:STEP]])


def curves(train: Rows, test: Rows, seed: int) -> dict[str, list[float]]:
    """The accuracy after each `STEP` labels. Confirming a suspect example costs a label too."""
    draw = np.random.default_rng(seed)
    names = draw.permutation(np.setdiff1d(train.intents, [UNK]))
    present = names[round(MISSING_SHARE * len(names)) :]
    first = np.concatenate(
        [
            draw.permutation(np.flatnonzero(train.intents == each))[:FIRST_EXAMPLES]
            for each in present
        ]
    )
    shuffled = draw.permutation(np.setdiff1d(np.arange(len(train.texts)), first))
    found = {"random": [], "queue": []}
    known, confirmed = first, np.zeros(0, int)
    for count in range(0, MOST + 1, STEP):
        at_random = learner(train.at(np.concatenate([first, shuffled[:count]])))
        model = learner(train.at(known))
        found["random"].append(at_random.score(test.vectors, test.intents))
        found["queue"].append(model.score(test.vectors, test.intents))
        if count < MOST:
            labelled = from_the_queue(train, known, confirmed, model, draw)
            known, confirmed = np.union1d(known, labelled), np.union1d(confirmed, labelled)
    return found


def wrong_labels_found(train: Rows, seed: int, *, to_nearest: bool) -> tuple[float, float, float]:
    """The recall among the most suspect rows, and the recall and precision of those reported."""
    draw = np.random.default_rng(seed)
    names, codes = np.unique(train.intents, return_inverse=True)
    is_wrong = draw.permutation(len(codes)) < WRONG_SHARE * len(codes)
    others = (codes + draw.integers(1, len(names), len(codes))) % len(names)
    if to_nearest:
        centres = unit(np.stack([train.vectors[codes == at].mean(0) for at in range(len(names))]))
        others = (centres @ centres.T).argsort(axis=1)[:, -2][codes]
    votes = vote(train.vectors, [*names[np.where(is_wrong, others, codes)]])
    most_suspect = np.argsort(-votes.suspicion)[: round(LOOKED_AT * len(codes))]
    recalls = (is_wrong[rows].sum() / is_wrong.sum() for rows in (most_suspect, votes.suspects))
    return *recalls, is_wrong[votes.suspects].mean()


def plot(results: dict[str, dict[str, np.ndarray]], path: Path) -> None:
    from matplotlib.figure import Figure

    figure, labels = Figure((9, 3.6), layout="constrained"), np.arange(0, MOST + 1, STEP)
    for axes, (name, found) in zip(figure.subplots(1, 2), results.items(), strict=True):
        for way, colour in (("queue", "#2460b9"), ("random", "#d9730d")):
            runs = found[way]
            axes.plot(labels, runs.mean(0), "o-", color=colour, markersize=3, label=way)
            axes.fill_between(labels, runs.min(0), runs.max(0), color=colour, alpha=0.15, lw=0)
        mark = found["random"].mean(0)[-1]
        axes.axhline(mark, color="#5d6877", linestyle=":", label=f"{MOST:,} random labels")
        axes.set(title=name, xlabel="labels given", ylabel="accuracy")
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(frameon=False, loc="lower right")
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=lambda text: Path(text).resolve())
    parser.add_argument("--keep", type=lambda text: Path(text).resolve(), required=True)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--score", choices=["test", "dev"], default="test")
    parser.add_argument("--plot", type=Path)
    options = parser.parse_args()
    is_tuning, results = options.score == "dev", {}
    seeds = [100 * is_tuning + seed for seed in range(options.seeds)]
    for name in DATA_SETS:
        train = read(options.data, name, "train", options.keep)
        if is_tuning:
            is_dev = np.arange(len(train.texts)) % 5 == 0
            train, test = train.at(~is_dev), train.at(is_dev)
        else:
            test = read(options.data, name, "test", options.keep)
        runs = [curves(train, test.at(test.intents != UNK), seed) for seed in seeds]
        found = results[name] = {way: np.array([run[way] for run in runs]) for way in runs[0]}
        for way, values in found.items():
            print(name, way, *(f"{value:.4f}" for value in values.mean(0)))
        needed = (found["queue"] >= found["random"][:, -1:]).argmax(axis=1) * STEP
        print(
            name, f"labels to match {MOST:,} random ones, by seed (0: never):", *needed, flush=True
        )
    if options.plot:
        plot(results, options.plot)

    train = read(options.data, "banking77", "train", options.keep)
    for title, to_nearest in (("any other intent", False), ("the nearest intent", True)):
        figures = np.array([wrong_labels_found(train, s, to_nearest=to_nearest) for s in seeds])
        among, recall, precision = figures.mean(0)
        print(
            f"labels changed to {title}: {among:.3f} (at least {figures[:, 0].min():.3f}) in the "
            f"most suspect 5%; those reported have recall {recall:.3f}, precision {precision:.3f}"
        )
    clean = vote(train.vectors, [*train.intents])
    print(f"as published: {len(clean.suspects)} suspects; overlaps {clean.overlaps}")


if __name__ == "__main__":
    main()
