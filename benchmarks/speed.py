"""Three speeds, each beside a plain peer in the same run.

python -m benchmarks.speed admscn [--device cuda]
python -m benchmarks.speed sam-bert FOLDER [--device cuda]
python -m benchmarks.speed drift
"""

import argparse
import datetime as dt
import itertools
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import MethodType

import numpy as np
import pandas as pd
import torch

from askahead.ingest.ingest import ingest
from askahead.tasks.suggest.encoder import PADDING
from askahead.tasks.suggest.loss import Objective
from askahead.tasks.suggest.model import masked_softmax
from askahead.tasks.suggest.train import dataset, plan_for
from askahead.training.trainer import Dataset, Trainer
from benchmarks import generator
from benchmarks.suggest_problem import Problem, task_for

_WARM_UP_STEPS = 1


class _Enough(Exception):
    pass


@contextmanager
def gpu_use(device: str) -> Iterator[list[int]]:
    """How busy it was, in percent, a few times a second."""
    samples, done = [], threading.Event()

    def watch() -> None:
        while device == "cuda" and not done.wait(0.2):
            samples.append(torch.cuda.utilization())

    threading.Thread(target=watch, daemon=True).start()
    yield samples
    done.set()


def rate_of(name: str, train: Callable[[Callable[[int], None]], None], options) -> float:
    """`train` reports each step's examples, and is stopped when the time is up."""
    times, counts = [], []

    def stepped(examples: int) -> None:
        times.append(time.perf_counter())
        counts.append(examples)
        if times[_WARM_UP_STEPS + 1 :] and times[-1] > times[_WARM_UP_STEPS] + options.seconds:
            raise _Enough

    with gpu_use(options.device) as busy, suppress(_Enough):
        train(stepped)
    rate = sum(counts[_WARM_UP_STEPS + 1 :]) / (times[-1] - times[_WARM_UP_STEPS])
    print(
        f"{name}: {rate:,.1f} examples a second"
        + (f", GPU {np.mean(busy):.0f}% busy" if busy else "")
    )
    return rate


def by_trainer(trainer: Trainer, data: Dataset) -> Callable:
    def train(stepped: Callable[[int], None]) -> None:
        sizes = []

        def batch(rows: np.ndarray, random: np.random.Generator) -> dict:
            sizes.append(len((made := data.batch(rows, random))["labels"]))
            return made

        counted = Dataset(data.lengths, batch, data.examples_per_row)
        trainer.fit(counted, counted, lambda done, total: stepped(sizes[-1]))

    return train


def by_hand(model: torch.nn.Module, data: Dataset, size: int, device: str) -> Callable:
    """It too gets batches of rows of like length."""

    def train(stepped: Callable[[int], None]) -> None:
        optimizer = torch.optim.Adam(model.to(device).train().parameters())
        for rows in itertools.cycle(data.batches(size, np.random.default_rng(0))):
            batch = data.batch(rows, None)
            loss = model(**{k: torch.as_tensor(each, device=device) for k, each in batch.items()})
            optimizer.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 5)
            optimizer.step()
            loss.item()
            stepped(len(rows))

    return train


def admscn(options, scratch: Path) -> None:
    """The plain side is the `paper` preset. Batches of 256, on a tenth of the month."""
    generator.write_days(scratch, range(31), generator.ROWS_A_DAY // 10)
    problem = Problem(scratch, generator.FIRST_DAY + dt.timedelta(29), None, scratch / "work")

    def parts(preset: str) -> tuple:
        keys = {"model": {"preset": preset}, "training": {"device": options.device, "epochs": 999}}
        spec = task_for(scratch, **keys).spec
        encoder = problem.encoder(spec.model)
        data = dataset(problem.train, encoder, spec.model.half_life_days)
        return spec, Objective(encoder, problem.tree, spec.model), data, plan_for(spec, encoder)

    def score_every_slot(self, bag: torch.Tensor) -> torch.Tensor:
        instances = self.embed(bag)
        weights = masked_softmax(self.score(instances), bag != PADDING)
        return (weights[..., None] * instances).sum(1)

    spec, plain, data, _ = parts("paper")
    plain.model.bag.forward = MethodType(score_every_slot, plain.model.bag)
    limits = {"bag": generator.FEATURES} | dict.fromkeys(
        ["trace", "trace_age"], spec.model.trace_length
    )

    def padded(rows: np.ndarray, _: object) -> dict:
        batch = data.batch(rows, None)
        return batch | {
            k: np.pad(batch[k], [(0, 0), (0, n - batch[k].shape[1])]) for k, n in limits.items()
        }

    train = by_hand(plain, Dataset(data.lengths, padded), spec.model.batch_size, options.device)
    peer = rate_of("plain", train, options)
    for preset in ("paper", "default"):
        spec, objective, ours, plan = parts(preset)
        trainer = Trainer(objective, plan, spec.training)
        rate = rate_of(f"askahead, {preset}", by_trainer(trainer, ours), options)
        print(f"  {rate / peer:.1f} times")


def sam_bert(options, scratch: Path) -> None:
    """Both sides start from the default English encoder, and see the whole conversation."""
    import transformers

    from askahead.data.intent_tree import IntentTree
    from askahead.tasks.interpret.inputs.conversations import Corpus
    from askahead.tasks.interpret.inputs.sequences import Layout
    from askahead.tasks.interpret.model.published import load_encoder
    from askahead.tasks.interpret.model.sam_bert import Pooling, SamBert
    from askahead.tasks.interpret.spec import InterpretTraining, ModelSettings
    from askahead.tasks.interpret.train.fine_tuning import labelled_dataset, plan_for
    from askahead.tasks.interpret.train.language import ENGLISH_ENCODER
    from askahead.tasks.interpret.train.loss import Objective
    from benchmarks.interpret_rivals import Classifier, Transformer
    from benchmarks.interpret_tables import chats_in, per_turn

    chats, settings = chats_in(options.folder / "train.parquet"), ModelSettings()
    intents, start = Corpus(train=chats, dev=[]).intents, load_encoder(ENGLISH_ENCODER)
    theirs = transformers.AutoModel.from_pretrained(ENGLISH_ENCODER)
    theirs.resize_token_embeddings(len(start.vocabulary), mean_resizing=False)
    turns = per_turn(chats, intents, Layout(start.vocabulary, False, settings.max_tokens))
    plain = Classifier(Transformer(theirs), len(intents))
    train = by_hand(plain, turns, settings.batch_size, options.device)
    peer = rate_of("transformers, a pass for each turn", train, options)

    pooling = Pooling(start.origin.shape.hidden_size, settings.head)
    model = SamBert(start.encoder(settings), pooling, torch.nn.Linear(pooling.size, len(intents)))
    tree = IntentTree.cluster(intents[:-1], np.eye(len(intents) - 1))
    training = InterpretTraining(device=options.device)
    data = labelled_dataset(chats, intents, start.layout(settings), settings.word_dropout)
    plan = plan_for(start, settings, 999, data)
    trainer = Trainer(Objective(model, tree, settings), plan, training)
    print(f"  {rate_of('askahead', by_trainer(trainer, data), options) / peer:.1f} times")


def drift(options, scratch: Path) -> None:
    """A day of 600 features against the three before it. Each side writes its page."""
    from evidently import Report
    from evidently.presets import DataDriftPreset

    from askahead.data.period import Period
    from askahead.drift import evidently_tests
    from askahead.drift.check import measure_all
    from askahead.drift.signal_tests import signal_tests
    from benchmarks.drift_step import baseline_of

    generator.write_days(scratch, range(4), generator.ROWS_A_DAY)
    task = task_for(scratch)
    before, now = (
        ingest(task, generator.FIRST_DAY + dt.timedelta(n), scratch / str(n)) for n in (2, 3)
    )
    started = time.perf_counter()
    baseline = baseline_of(task, before)
    once = time.perf_counter() - started
    period = Period.newest(now, 1)
    tests = list(signal_tests(task, period, task.monitoring.data_signals(period), baseline))
    evidently_tests.page(measure_all(tests, period)[1])
    ours = time.perf_counter() - started - once
    print(f"askahead: {ours:.1f} s, and {once:.1f} s once for each model's baseline")

    frames = [
        generator.day(n, generator.ROWS_A_DAY)[0].to_pandas().filter(regex=r"^f\d")
        for n in range(4)
    ]
    reference = pd.concat(frames[:3], ignore_index=True)
    started = time.perf_counter()
    Report([DataDriftPreset()]).run(frames[3], reference).get_html_str(as_iframe=False)
    theirs = time.perf_counter() - started
    print(f"Evidently's default report: {theirs:.1f} s\n  {theirs / ours:.1f} times")


def main() -> None:
    contests = {"admscn": admscn, "sam-bert": sam_bert, "drift": drift}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("contest", choices=contests)
    parser.add_argument("folder", nargs="?", type=Path, help="with dialogues in train.parquet")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--seconds", type=float, default=30, help="of training, for each side")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        contests[options.contest](options, Path(scratch))


if __name__ == "__main__":
    main()
