"""Puts the turns that are worth a label into one order, with each set of near-copies once."""

import itertools
import random
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from askahead.data.intent_tree import UNK
from askahead.records.live_accuracy import Draw
from askahead.records.review import Likely, Reason, ReviewItem, Said, text_digest
from askahead.scoring.metrics import top_intents
from askahead.tasks.interpret.inference.neighbours import Vectors
from askahead.tasks.interpret.review.choosing import Scores, doubt_of, most_teaching, near_copies

POOL = 2_000
"""The number of sampled turns that a queue is chosen from."""

_RANDOM: Reason = "random"
_RANDOM_EVERY = 5
# The reasons take turns in this order. One that has run out leaves its places to the others.
_ROUND: tuple[Reason, ...] = (
    *("new_topic", "doubtful", "unhappy", "doubtful", "new_topic", "waiting"),
    *("doubtful", "suspect", "doubtful", "unhappy", "new_topic", "doubtful"),
)
_SINGLY_OF_A_TOPIC = 15  # enough to train an intent on; the page shows the rest with them
_LIKELIEST = 3


class Candidates(NamedTuple):
    """The turns to choose from, each with its vector and the live model's scores."""

    items: list[ReviewItem]
    """First comes the sample, in random order. The rest have their reasons."""
    vectors: Vectors
    scores: Scores
    intents: Sequence[str]
    sample: int
    """The number of items that are a uniform sample of the traffic, with their answers."""


def rank(
    found: Candidates,
    known: Mapping[Said, str],
    examples: Vectors,
    topics: Sequence[Sequence[int]],
    size: int,
    seed: int,
) -> list[ReviewItem]:
    """The first `size` turns to review, and then the other turns of the new topics, with no rank.

    `known` holds the trusted labels, and each of `topics` the positions of its items, the most
    typical first.
    """
    items, best = found.items, top_intents(found.scores, _LIKELIEST)
    # "yes" is no copy of another "yes" that the model reads otherwise, nor a suspect of its rival.
    kinds = [
        (at[0], each.reason == "suspect" and each.label)
        for at, each in zip(best, items, strict=True)
    ]
    firsts = near_copies(found.vectors, [text_digest(each.turn.text) for each in items], kinds)
    is_open = [each.reason == "suspect" or each.turn.said not in known for each in items]
    draws = _draws(found, firsts, known, seed)
    clusters = {at: f"topic-{n}" for n, members in enumerate(topics, 1) for at in members}

    flagged: dict[Reason, list[int]] = defaultdict(list)
    for at in range(found.sample, len(items)):
        flagged[items[at].reason].append(at)
    flagged["new_topic"] = _side_by_side(topics, firsts, is_open)
    flagged["doubtful"] = _doubtful(found, firsts, is_open, examples, flagged["new_topic"], size)
    flagged["random"] = [*draws]

    taken: set[int] = set()

    def is_wanted(at: int) -> bool:
        return is_open[at] and firsts[at] not in taken

    chosen: dict[int, Reason] = {}
    for reason, at in itertools.islice(_taking_turns(flagged, is_wanted), size):
        taken.add(firsts[at])
        chosen[at] = reason
    turns = {item.turn.request_id or at: firsts[at] for at, item in enumerate(items)}
    copies, drawn = Counter(turns.values()), {firsts[at]: at for at in draws}

    def queued(at: int, reason: Reason, position: int | None) -> ReviewItem:
        changes: dict[str, object] = {
            "reason": reason,
            "rank": position,
            "cluster": clusters.get(at),
            "likeliest": [Likely(found.intents[i], float(found.scores[at, i])) for i in best[at]],
        }
        if position is not None:
            changes["copies"] = copies[firsts[at]] - 1
            if (twin := drawn.get(firsts[at])) is not None:  # it answers for its drawn copy
                changes |= items[twin].model_dump(include={"answer", "version"})
                changes["draw"] = draws[twin].model_dump()
        return items[at].model_copy(update=changes)

    ranked = [queued(at, reason, position) for position, (at, reason) in enumerate(chosen.items())]
    rest = (at for at in clusters if is_open[at] and at not in chosen)
    return ranked + [queued(at, "new_topic", None) for at in rest]


def _draws(
    found: Candidates, firsts: list[int], known: Mapping[Said, str], seed: int
) -> dict[int, Draw]:
    """The first drawn turn of each set of near-copies, shuffled lest common ones lead."""
    sets, outcomes = defaultdict[int, list[int]](list), list[bool]()
    sample = found.items[: found.sample]
    # An estimate is of one version, and the one that answered last matters most.
    version = sample and max(sample, key=lambda item: item.turn.time or 0).version
    for at, item in enumerate(sample):
        if item.version != version:
            continue
        if label := known.get(item.turn.said):
            outcomes.append(label == item.answer)
        else:
            sets[firsts[at]].append(at)
    return {
        members[0]: Draw(
            sample=seed,
            position=position,
            turns=len(members),
            known=len(outcomes) / len(sets),
            known_right=sum(outcomes) / len(sets),
        )
        for position, members in enumerate(random.Random(seed).sample([*sets.values()], len(sets)))
    }


def _side_by_side(
    topics: Sequence[Sequence[int]], firsts: list[int], is_open: list[bool]
) -> list[int]:
    """Some distinct turns of each topic, from one topic after another."""
    distinct = ({firsts[at]: at for at in members if is_open[at]}.values() for members in topics)
    rounds = itertools.islice(itertools.zip_longest(*distinct), _SINGLY_OF_A_TOPIC)
    return [at for each in rounds for at in each if at is not None]


def _doubtful(
    found: Candidates,
    firsts: list[int],
    is_open: list[bool],
    examples: Vectors,
    picked: list[int],
    count: int,
) -> list[int]:
    """A turn that users often say counts as often as it was drawn."""
    sets = defaultdict[int, list[int]](list)
    for at, item in enumerate(found.items):
        if is_open[at] and item.reason in ("random", "doubtful"):
            sets[firsts[at]].append(at)
    pool = [members[0] for members in sets.values()]
    unk = found.intents.index(UNK) if UNK in found.intents else None
    doubt = doubt_of(found.scores[pool], unk) * np.array([*map(len, sets.values())], np.float32)
    covered = np.concatenate([examples, found.vectors[picked]])
    return [pool[at] for at in most_teaching(found.vectors[pool], doubt, covered, count)]


def _taking_turns(
    lists: Mapping[Reason, list[int]], is_wanted: Callable[[int], bool]
) -> Iterator[tuple[Reason, int]]:
    """Merge the lists so that every first part of the result has each reason's share."""
    left = {reason: filter(is_wanted, lists.get(reason, [])) for reason in (*_ROUND, _RANDOM)}
    reasons = itertools.cycle(_ROUND)
    for number in itertools.count(1):
        others = itertools.islice(reasons, len(_ROUND))
        tried = itertools.chain([_RANDOM] * (number % _RANDOM_EVERY == 0), others, [_RANDOM])
        found = ((reason, at) for reason in tried for at in itertools.islice(left[reason], 1))
        if not (pick := next(found, None)):
            return
        yield pick
