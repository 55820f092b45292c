"""Likeness to examples, and the threshold below which a turn is refused, on made-up vectors."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from askahead.tasks.interpret.inference.distinct import capped, distinct, labelled_turns
from askahead.tasks.interpret.inference.examples import MOST_PER_INTENT
from askahead.tasks.interpret.inference.neighbours import ExampleIndex, unit
from askahead.tasks.interpret.inputs.conversations import Turn
from askahead.tasks.interpret.spec import ModelSettings
from askahead.tasks.interpret.train.threshold import Trials, as_traffic, best_threshold

UNK = 8
CENTRES = unit(np.random.default_rng(0).normal(size=(2 * UNK, 32)) + 0.5)


def said(labels, seed, spread=0.13):
    return unit(CENTRES[labels] + np.random.default_rng(seed).normal(0, spread, (len(labels), 32)))


LABELS = np.repeat(np.arange(UNK), 30)
VECTORS = said(LABELS, 1)


def threshold(share):
    likeness = ExampleIndex(VECTORS, LABELS, UNK + 1).likeness(VECTORS, range(len(LABELS)))
    return best_threshold(as_traffic(Trials(likeness, LABELS, np.ones(len(LABELS))), share))


def test_with_no_unk_label_unseen_topics_are_refused_and_known_ones_answered():
    index, least = ExampleIndex(VECTORS, LABELS, UNK + 1), threshold(0.2)
    known, unseen = (index.likeness(said(LABELS + shift, 2)) for shift in (0, UNK))
    assert ((known.argmax(axis=1) == LABELS) & (known.max(axis=1) > least)).mean() > 0.95
    assert (unseen.max(axis=1) < least).mean() > 0.7


def test_the_more_traffic_is_unknown_the_sooner_a_turn_is_refused():
    assert threshold(0.02) < threshold(0.2) < threshold(0.7)


def test_unk_turns_that_are_told_apart_anyway_lower_the_threshold():
    labels = np.concatenate([LABELS, np.full(200, UNK)])
    likeness = ExampleIndex(said(labels, 1), labels, UNK + 1).likeness(said(labels, 2))
    with_unk = best_threshold(as_traffic(Trials(likeness, labels, np.ones(len(labels))), 0.2))
    assert with_unk < threshold(0.2) - 0.03


@given(st.integers(0, 99), st.integers(0, UNK), st.integers(0, 2 * UNK - 1))
def test_an_added_example_decides_its_own_text_wherever_it_lies(seed, label, near):
    added = said([near], seed + 10)
    index = ExampleIndex(np.concatenate([VECTORS, added]), np.append(LABELS, label), UNK + 1)
    assert index.likeness(added).argmax() == label


def test_near_copies_outvote_a_wrong_label_among_them():
    copies = said(np.zeros(12, int), 3, spread=0.01)
    labels = np.concatenate([LABELS, [1], np.zeros(11, int)])
    index = ExampleIndex(np.concatenate([VECTORS, copies]), labels, UNK + 1)
    assert index.likeness(copies[:1]).argmax() == 0


@given(st.integers(0, len(LABELS) - 1))
def test_an_example_that_is_left_out_scores_as_if_it_were_absent(row):
    others = np.arange(len(LABELS)) != row
    absent = ExampleIndex(VECTORS[others], LABELS[others], UNK + 1).likeness(VECTORS[[row]])
    left_out = ExampleIndex(VECTORS, LABELS, UNK + 1).likeness(VECTORS[[row]], [row])
    assert left_out[0, LABELS[row]] == pytest.approx(absent[0, LABELS[row]], abs=1e-3)


def test_copies_of_a_turn_count_once_under_their_commonest_label_and_context_tells_them_apart():
    chats = [[Turn(text, True, intent)] for text, intent in [("Yes", "a"), ("yes ", "b")] * 2]
    chats += [[Turn("YES", True, "b")], [Turn("cancel it?", False), Turn("yes", True, "c")]]
    assert [turn.intent for turn in distinct(labelled_turns(chats))] == ["b", "c"]


def test_a_large_intent_is_cut_to_its_first_examples_and_a_small_one_is_not():
    chats = [[Turn(str(n), True, "large" if n % 10 else "small")] for n in range(1_000)]
    kept = [turn.intent for turn in capped(labelled_turns(chats))]
    assert (kept.count("large"), kept.count("small")) == (MOST_PER_INTENT, 100)


@pytest.mark.parametrize(
    ("keys", "share"),
    [({}, 0.3), ({"unk_threshold": 0.4}, 0), ({"unk_threshold": 0.4, "unk_share": 0.5}, 0.5)],
)
def test_a_threshold_from_the_spec_stands_alone_unless_a_share_is_given_too(keys, share):
    assert ModelSettings(**keys).unk_share_given(from_labels=0.3) == share
