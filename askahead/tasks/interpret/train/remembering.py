"""Gives an exported network its examples, and the threshold below which it refuses a turn."""

import hashlib
import re
from pathlib import Path

import numpy as np

from askahead.data.intent_tree import UNK
from askahead.tasks.interpret.inference.distinct import capped, distinct, labelled_turns
from askahead.tasks.interpret.inference.examples import EXAMPLES_FILE, MADE_UP, Examples
from askahead.tasks.interpret.inference.info import INTERPRETER_FILE
from askahead.tasks.interpret.inference.interpreter import index_of, likeness_logits
from askahead.tasks.interpret.inference.neighbours import ExampleIndex
from askahead.tasks.interpret.inference.network import Network
from askahead.tasks.interpret.inputs.conversations import Conversation, Corpus, Turn
from askahead.tasks.interpret.train.threshold import Trials, as_traffic, best_threshold

_MOST_TRIALS = 2_000  # for each of the training turns and the dev turns
# The encoder has fitted the training turns, so they flatter it. They only steady a small dev set,
# and all together count as this many dev turns.
_TRAINING_WEIGHT, _TRAINING_WEIGHT_FROM_SCRATCH = 100, 5
_NAME_RANK = 3
_BETWEEN_WORDS = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z])")


def remember(
    bundle: Path, corpus: Corpus, nonsense: list[str], unk_share: float, *, is_published: bool
) -> Trials:
    """Write the examples into the bundle. If `unk_share` is 0, likeness alone refuses no turn.

    Returns the logits of turns that stand for the traffic, each from examples that lack it.
    """
    network = Network(bundle)
    corpus = corpus if network.info.reads_context else corpus.alone()
    intents, chats = network.info.intents, corpus.train + corpus.dev
    turns = [turn for turn in labelled_turns(chats) if turn.intent in intents]
    dev = [turn for turn in turns if turn.chat >= len(corpus.train)][:_MOST_TRIALS]
    kept = capped(sorted(distinct(turns)))
    vectors = network.embed(chats, both := list(dict.fromkeys([*kept, *dev])))
    real = Examples.of(
        vectors[: len(kept)], key=[turn.key for turn in kept], intent=[t.intent for t in kept]
    )
    trained = real.only(np.array([turn.chat < len(corpus.train) for turn in kept]))
    made_up = _made_up(network, [[Turn(text, True, UNK)] for text in nonsense])
    if is_published:  # an encoder from scratch cannot read a name
        made_up += _telling_names(network, index_of(trained, intents))
    (real + made_up).save(bundle / EXAMPLES_FILE)

    index, rows = index_of(trained + made_up, intents), {turn: at for at, turn in enumerate(both)}
    likeness = index.likeness(vectors[[rows[turn] for turn in dev]])
    trials = Trials(likeness, _numbers([turn.intent for turn in dev], intents), np.ones(len(dev)))
    weight = _TRAINING_WEIGHT if is_published else _TRAINING_WEIGHT_FROM_SCRATCH
    trials = trials.then(_training_trials(index, trained, intents, weight))
    digest = hashlib.sha256((bundle / EXAMPLES_FILE).read_bytes()).hexdigest()[:16]
    info = network.info.model_copy(update={"memory_file": f"examples-{digest}.arrow"})
    if unk_share and (trials.labels != intents.index(UNK)).any():
        trials = as_traffic(trials, unk_share)
        info.min_likeness = best_threshold(trials)
    info.save(bundle / INTERPRETER_FILE)
    return trials._replace(scores=likeness_logits(trials.scores, info))


def _training_trials(
    index: ExampleIndex, trained: Examples, intents: list[str], weight: float
) -> Trials:
    """Try a sample of the examples. UNK turns and others each weigh at most `weight` in all."""
    sample, weights = list[int](), list[float]()
    labels = _numbers(trained.intents, intents)
    is_unk = labels == intents.index(UNK)
    has_others = np.bincount(labels)[labels] > 1  # or leaving it out would hide its intent
    for group in (is_unk, ~is_unk & has_others):
        some = np.flatnonzero(group)[:_MOST_TRIALS].tolist()  # they are in the order of their hash
        sample += some
        weights += [min(1, weight / len(some)) for _ in some]
    return Trials(
        index.likeness(trained.vectors[sample], sample), labels[sample], np.array(weights)
    )


def _telling_names(network: Network, index: ExampleIndex) -> Examples:
    """Each intent's name as one more example of it, if it reads like the others and is no code."""
    intents = network.info.intents[:-1]
    names = _made_up(
        network, [[Turn(_BETWEEN_WORDS.sub(" ", name).lower(), True, name)] for name in intents]
    )
    likeness = index.likeness(names.vectors)
    return names.only((likeness > likeness.diagonal()[:, None]).sum(axis=1) < _NAME_RANK)


def _made_up(network: Network, chats: list[Conversation]) -> Examples:
    turns = labelled_turns(chats)
    intents = [turn.intent for turn in turns]
    return Examples.of(network.embed(chats, turns), key=[MADE_UP] * len(turns), intent=intents)


def _numbers(names: list[str], intents: list[str]) -> np.typing.NDArray[np.int64]:
    return np.array([intents.index(name) for name in names], np.int64)
