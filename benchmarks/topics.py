"""How often a hidden intent is reported as a new topic, and how often a night reports a false one.

python -m benchmarks.topics DATA/banking77 --bundle VERSION --off-topic DATA/clinc150 --keep CACHE

A folder holds `train.csv` and `test.csv`. VERSION is the folder of any version that started from
the English encoder: only that encoder is read. The rule was tuned with `--tune`, which hides the
other half of the intents, and takes all its turns from `train`.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd

from askahead.tasks.interpret.inference.meaning import Meaning
from askahead.tasks.interpret.topics.clusters import far_clusters
from askahead.tasks.interpret.topics.known import KnownIntents
from askahead.tasks.interpret.topics.selection import examples_per_intent
from askahead.tasks.interpret.topics.wordings import Said, wordings_of

TURNS, TOPIC, EARLIER_TURNS, HIDDEN_AT_ONCE = 300, 30, 800, 5
# Each kind of night: what its tenth is, how skewed the known intents are, its share of off-topic
# turns, and whether there is earlier traffic.
NIGHTS = {
    "found": ("hidden", 0, 0, True),
    "found, with no earlier traffic": ("hidden", 0, 0, False),
    "found, skewed and half off topic": ("hidden", 1, 0.5, True),
    "false": (None, 0, 0, True),
    "false, with no earlier traffic": (None, 0, 0, False),
    "false, skewed": (None, 1, 0, True),
    "false, skewed and half off topic": (None, 1, 0.5, True),
    "false, skewed, with no earlier traffic": (None, 1, 0, False),
    "false, a known intent surges": ("known", 0, 0, True),
}


def read(folder: Path, split: str, meaning: Meaning, cache: Path) -> pd.DataFrame:
    rows = pd.read_csv(folder / f"{split}.csv", na_filter=False)
    file = cache / f"{folder.name}-{split}.npy"
    if not file.exists():
        cache.mkdir(parents=True, exist_ok=True)
        np.save(file, meaning.vectors(rows["text"]))
    return rows.assign(vector=list(np.load(file)))


def by_intent(rows: pd.DataFrame) -> dict[str, np.ndarray]:
    return {name: own[["text", "vector"]].to_numpy() for name, own in rows.groupby("intent")}


def traffic(pools, shares, count, off_topic, off_topic_share, random) -> np.ndarray:
    """Draw turns without repeats. An intent gives no more than it has."""
    others = round(count * off_topic_share)
    counts = zip(shares, random.multinomial(count - others, [*shares.values()]), strict=True)
    drawn = [random.permutation(pools[name])[:size] for name, size in counts]
    return np.concatenate([*drawn, random.permutation(off_topic)[:others]])


def topics_in(turns: np.ndarray, known: KnownIntents, earlier: np.ndarray | None) -> list[list]:
    """The turns of each topic. Nothing says who wrote a turn."""
    wordings = wordings_of([Said(at, text, -at, -at) for at, (text, _) in enumerate(turns)])
    vectors = known.place(np.stack([turns[each.turns[0].row, 1] for each in wordings]))
    before = known.examples if earlier is None else known.place(np.stack(earlier[:, 1]))
    found = far_clusters(wordings, vectors, known, lambda cluster: cluster.holds(before).mean())
    return [[turn.row for each in cluster.wordings for turn in each.turns] for cluster in found]


def trials(train, test, off_topic, hidden, shots, random):
    """Yield each kind of night and its result, for each of some intents that are hidden at once."""
    train = {name: random.permutation(rows) for name, rows in train.items()}
    if test is None:
        test = {name: rows[: min(40, len(rows) // 2)] for name, rows in train.items()}
        train = {name: rows[len(test[name]) :] for name, rows in train.items()}
    names = [name for name in train if name not in hidden]
    most = min(shots, examples_per_intent(len(names)))
    examples = [(vector, name) for name in names for _, vector in train[name][:most]]
    vectors, intents = zip(*examples, strict=True)
    known, past = KnownIntents(np.stack(vectors), intents), {n: train[n][most:] for n in names}
    off_topic, earlier_off_topic = np.array_split(random.permutation(off_topic), 2)
    for intent in hidden:
        for kind, (tenth, skew, chat, has_history) in NIGHTS.items():
            weights = random.permutation(np.arange(1.0, len(names) + 1) ** -skew)
            shares = dict(zip(names, weights / weights.sum(), strict=True))
            source = intent if tenth == "hidden" else random.choice(names)
            topic = random.permutation(test[source])[: TOPIC if tenth else 0]
            rest = traffic(test, shares, TURNS - len(topic), off_topic, chat, random)
            earlier = traffic(past, shares, EARLIER_TURNS, earlier_off_topic, chat, random)
            found = topics_in(
                np.concatenate([topic, rest]), known, earlier if has_history else None
            )
            if tenth == "hidden":  # at least half of a reported topic must be the hidden intent
                found = [rows for rows in found if np.mean(np.array(rows) < len(topic)) >= 0.5]
            yield kind, bool(found)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--bundle", type=Path, required=True)
    parser.add_argument("--off-topic", type=Path, required=True, help="a folder with UNK turns")
    parser.add_argument("--keep", type=Path, required=True, help="a folder for the vectors")
    parser.add_argument("--trials", type=int, default=150)
    parser.add_argument("--tune", action="store_true")
    options = parser.parse_args()

    def load(folder: Path, split: str) -> dict[str, np.ndarray]:
        return by_intent(read(folder, split, Meaning(options.bundle), options.keep))

    train = load(options.folder, "train")
    train.pop("UNK", None)
    test = None if options.tune else load(options.folder, "test")
    splits = ["train", "dev"] if options.tune else ["test"]
    off_topic = np.concatenate([load(options.off_topic, split)["UNK"] for split in splits])
    results = defaultdict(lambda: defaultdict(list))
    for column, shots in [("all examples", 1_000), ("10 examples", 10)]:
        random = np.random.default_rng(0)
        hidden = np.resize(random.permutation([*train][not options.tune :: 2]), options.trials)
        for some in hidden.reshape(-1, HIDDEN_AT_ONCE):
            for kind, reported in trials(train, test, off_topic, [*some], shots, random):
                results[column][kind].append(reported)
    print(pd.DataFrame(results).map(np.mean).round(3).to_string())


if __name__ == "__main__":
    main()
