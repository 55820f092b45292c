"""The order of the review queue, its random share, and the audit of labels, on made-up vectors."""

import itertools
import string
from collections import Counter

import numpy as np
import pytest

from askahead.records.live_accuracy import live_accuracy
from askahead.records.review import ReviewLabel
from askahead.spec.intents import NO_CHANGES, IntentChanges
from askahead.tasks.interpret.inference.neighbours import unit
from askahead.tasks.interpret.review.audit import rare_intents, vote
from askahead.tasks.interpret.review.examples import cached_vectors, groups_within
from askahead.tasks.interpret.review.ranking import Candidates, rank
from testkit.review import item

WORDS = ["".join(each) for each in itertools.product(string.ascii_lowercase, repeat=2)]
AXES = np.eye(64, dtype=np.float32)
SURE, UNSURE = [0.98, 0.01, 0.01], [0.5, 0.45, 0.05]
NO_EXAMPLES = AXES[:0]


def around(axis, count, spread=0.1, seed=0):
    noise = np.random.default_rng([seed, axis]).normal(0, spread, (count, 64))
    return unit((AXES[axis] + noise).astype(np.float32))


def candidates(texts, vectors, scores, flagged=()):
    """The last of the texts have the reasons in `flagged`."""
    reasons = ["random"] * (len(texts) - len(flagged)) + [*flagged]
    items = [
        item(text, None, reason, request_id=str(at), answer="a", version="v")
        for at, (text, reason) in enumerate(zip(texts, reasons, strict=True))
    ]
    scores = np.array(scores, np.float32)
    return Candidates(items, vectors, scores, ["a", "b", "UNK"], len(texts) - len(flagged))


def labelled(items, truth):
    shared = {"action": "x", "by": "ana", "time": 0}
    return [ReviewLabel(number=0, item=each, intent=truth(each), **shared) for each in items]


def test_a_doubt_that_many_share_comes_before_a_lone_one_and_a_covered_one():
    vectors = np.concatenate([around(0, 20), around(1, 1), around(2, 20), around(3, 20)])
    found = candidates(WORDS[:61], vectors, [SURE] * 20 + [UNSURE] * 41)
    first, *_ = rank(found, {}, vectors[21:41], [], 10, seed=0)
    assert first.reason == "doubtful"
    assert first.turn.text in WORDS[41:61]
    assert [each.intent for each in first.likeliest] == ["a", "b", "UNK"]


def test_a_stray_off_topic_turn_comes_after_a_doubt_between_intents():
    found = candidates(WORDS[:2], AXES[:2], [[0.01, 0.01, 0.98], [0.6, 0.3, 0.1]])
    assert rank(found, {}, around(1, 1), [], 2, seed=0)[0].turn.text == WORDS[1]


def test_every_first_part_has_each_reason_and_every_fifth_turn_is_random():
    flagged = ["unhappy", "waiting", "suspect"] * 20
    found = candidates(WORDS[:260], around(0, 260, 1), [UNSURE] * 260, flagged)
    queue = rank(found, {}, NO_EXAMPLES, [range(30)], 100, seed=0)
    reasons = [each.reason for each in queue]
    assert {*reasons[:10]} == {*flagged, "new_topic", "doubtful", "random"}
    assert [at for at, each in enumerate(reasons) if each == "random"] == [*range(4, 100, 5)]
    assert [each.rank for each in queue[:101]] == [*range(100), None]
    assert sorted(each.turn.text for each in queue if each.cluster) == WORDS[:30]


def test_near_copies_come_once_unless_the_model_reads_them_apart():
    texts = ["Order 12?", "order 345", "my order", "yes", "yes", "known"]
    found = candidates(texts, AXES[[0, 1, 0, 2, 2, 3]], [SURE] * 4 + [SURE[::-1], UNSURE])
    queue = rank(found, {((), "known"): "a"}, NO_EXAMPLES, [], 10, seed=0)
    copies = sorted((each.turn.text, each.copies) for each in queue)
    assert copies == [("Order 12?", 2), ("yes", 0), ("yes", 0)]


@pytest.mark.parametrize("first_known", [0, 10])
def test_the_estimate_is_of_the_traffic_however_hard_the_picked_turns_are(first_known):
    """Common turns are answered rightly, and the rare ones and a new topic wrongly."""
    weights, vectors = np.r_[[8] * 20, [2] * 40, [1] * 60] / 300, around(0, 120, 1)
    known, estimates = {((), word): "a" for word in WORDS[:first_known]}, []
    for seed in range(60):
        drawn = np.random.default_rng(seed).choice(120, 300, p=weights)
        scores = [SURE if at < 60 else UNSURE for at in drawn]
        found = candidates([WORDS[at] for at in drawn], vectors[drawn], scores)
        queue = rank(found, known, NO_EXAMPLES, [np.flatnonzero(drawn >= 100)], 100, seed)
        done = [each for each in queue if each.cluster or each.rank < 60]
        labels = labelled(done, lambda each: "a" if each.turn.text in WORDS[:60] else "b")
        estimates += live_accuracy(labels, NO_CHANGES)
    assert np.mean([each.accuracy for each in estimates]) == pytest.approx(0.8, abs=0.035)
    assert np.mean([each.low <= 0.8 <= each.high for each in estimates]) >= 0.9


def test_an_interval_is_wilsons_and_a_rename_is_no_error():
    items = [item(word, reason="random", answer="old", version="v") for word in WORDS[:10]]
    picked = item("picked", answer="old", version="v")
    labels = labelled([*items, picked], lambda each: "new" if each in items[:8] else "other")
    (found,) = live_accuracy(labels, IntentChanges(rename={"old": "new"}))
    assert found == pytest.approx(("v", 10, 10, 0.8, 0.4902, 0.9433), abs=1e-4)


def test_the_audit_finds_wrong_labels_and_overlaps_and_spares_the_rest():
    parts = [around(0, 30), around(1, 30), around(2, 40), around(3, 2), around(4, 20, 1)]
    labels = ["a"] * 30 + ["b"] * 30 + ["c", "d"] * 20 + ["rare"] * 2 + ["UNK"] * 20
    labels[3], labels[35] = "b", "UNK"
    votes = vote(np.concatenate(parts), labels)
    assert {at: votes.rivals[at] for at in votes.suspects[:2]} == {3: "a", 35: "b"}
    assert all(60 <= at < 100 for at in votes.suspects[2:])
    assert [each.intents for each in votes.overlaps] == [["c", "d"]]
    assert [(each.intent, each.rows) for each in rare_intents(Counter(labels))] == [("rare", 2)]
    assert vote(AXES[:0], []).suspects == vote(AXES[:2], ["a", "a"]).suspects == []


def test_an_intents_groups_keep_its_two_meanings_apart():
    vectors = np.concatenate([around(0, 20), around(1, 12), AXES[[5, 5, 5, 5, 5]]])
    groups = groups_within(vectors, ["mixed"] * 32 + ["same"] * 5)
    assert not {*groups[:20]} & {*groups[20:32]}
    assert groups[32:] == [1] * 5


def test_vectors_are_read_once_for_an_encoder_and_so_many_a_night(tmp_path):
    class Encoder:
        is_semantic, read = True, 0

        def __init__(self, axes):
            self.axes = axes

        def vectors(self, texts):
            rows = [len(text) for text in texts]
            self.read += len(rows)
            return self.axes[rows]

    texts, cache, encoder = ["a", "bb", "ccc"], tmp_path / "cache", Encoder(AXES)
    cache.write_bytes(b"damaged")
    assert cached_vectors(encoder, texts, cache, 2)[1].tolist() == [True, True, False]
    encoder.read = 0
    assert (cached_vectors(encoder, texts, cache, 2)[0] == AXES[1:4]).all()
    assert encoder.read == 2  # the one that was left, and the text that tells the encoder
    assert (cached_vectors(Encoder(-AXES), texts, cache, 3)[0] == -AXES[1:4]).all()
