"""The search for new topics, on a bot from scratch, whose vectors are of character n-grams."""

import itertools
import random
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from askahead.data.period import Period
from askahead.data.trained_rows import TrainedRows
from askahead.demo.chats import USUAL_INTENTS
from askahead.ingest.ingest import ingest
from askahead.records.drift import Topic
from askahead.records.topic_sentences import describe_topics, quote_topics
from askahead.tasks.interpret.inference.neighbours import unit
from askahead.tasks.interpret.topics.clusters import far_clusters
from askahead.tasks.interpret.topics.known import KnownIntents
from askahead.tasks.interpret.topics.wordings import Said, wordings_of
from askahead.tasks.interpret.topics.words import telling_words, words_of
from testkit.chat_bot import parking_questions, with_turns
from testkit.shop import day


@pytest.fixture
def found(live_bot):
    def search(night, reported=()):
        folder = Path(tempfile.mkdtemp(dir=live_bot.folder))
        live, snapshot = live_bot.store.live(), ingest(live_bot.task, day(night), folder)
        with live_bot.store.bundle(live.version) as bundle:
            period = Period.newest(snapshot, 1, TrainedRows.load(bundle, live.trained_until))
            topics = live_bot.task.monitoring.topics(period, bundle, reported)
        texts = snapshot.examples.column("text").tolist()
        return [(topic, [texts[row] for row in rows]) for topic, rows in topics]

    return search


def new(found):
    return [topic for topic, _ in found if not topic.labelled_unk]


@pytest.mark.parametrize(
    "label", [{}, {"intent": "UNK"}, {"intent": "price"}], ids=["none", "UNK", "a wrong intent"]
)
def test_a_topic_is_found_whatever_its_labels(live_bot, found, label):
    live_bot.log_days([7], chats=140, edit=with_turns(parking_questions(30), **label))
    ((topic, texts),) = [each for each in found(7) if not each[0].labelled_unk]
    assert all("park" in text for text in texts)
    assert 27 <= topic.turns == len(texts) <= 30
    assert (topic.is_news, topic.since, topic.share_before) == (True, day(7), 0)
    assert topic.share == pytest.approx(0.1, abs=0.03)
    assert [each.share for each in topic.days] == [0] * 7 + [topic.share]
    assert any("park" in word for word in topic.words)
    assert topic.examples == texts[:5]


GREETINGS = [
    f"{a} {b}"
    for a, b in itertools.product(["hi", "hello", "yes", "ok"], ["", "there", "thank you"])
]


@pytest.mark.parametrize(
    "edit",
    [
        with_turns([]),
        with_turns(GREETINGS * 9),
        with_turns(["is this service still alive"] * 90),
        with_turns(parking_questions(40), user_id="u1"),
        with_turns(parking_questions(40), conversation_id="one"),
        with_turns(parking_questions(40), intent="parking"),
        with_turns(parking_questions(40), intent="price", label_source="review"),
        with_turns(parking_questions(40), intent="UNK", label_source="review"),
    ],
    ids=[
        "usual traffic",
        "greetings",
        "a repeated message",
        "one user",
        "one conversation",
        "labelled with a new intent",
        "reviewed into a known intent",
        "reviewed as UNK",
    ],
)
def test_what_is_no_new_topic(live_bot, found, edit):
    live_bot.log_days([7], chats=140, edit=edit)
    assert new(found(7)) == []


def test_a_surge_of_a_known_intent_is_none_and_nor_are_answers_to_the_bot(live_bot, found):
    def with_answers(turns):
        last = turns.groupby("conversation_id").tail(1)
        answers = [f"next tuesday at {n} works for me" for n in range(len(last))]
        added = last.assign(turn=last["turn"] + 1, role="user", text=answers, intent=None)
        return pd.concat([turns, added])

    live_bot.log_days([7], (*USUAL_INTENTS, *["warranty"] * 6), chats=140, edit=with_answers)
    assert new(found(7)) == []


def test_one_message_from_many_known_users_is_a_topic(live_bot, found):
    edit = with_turns(["send me the summer voucher"] * 30, user_id=list(map(str, range(30))))
    live_bot.log_days([7], chats=140, edit=edit)
    assert [(each.turns, len(each.examples)) for each in new(found(7))] == [(30, 1)]


def test_a_lasting_topic_is_news_once_until_it_is_labelled(live_bot, found):
    for number in range(7, 17):
        live_bot.log_days([number], chats=140, edit=with_turns(parking_questions(30, number)))
    (first,) = new(found(7))
    (tenth,) = new(found(16, [first]))
    assert (tenth.since, tenth.is_news) == (day(7), False)
    assert tenth.share_before > 0.04
    examples = pd.DataFrame({"text": parking_questions(8, seed=99), "intent": "price"})
    examples.to_csv(live_bot.folder / "turns" / "examples.csv", index=False)
    assert new(found(16, [first])) == []


def test_a_topic_that_staff_have_labelled_unk_is_listed_apart_but_clicks_hide_none(live_bot, found):
    live_bot.log_days([8], chats=140, edit=with_turns(parking_questions(30)))
    for label, is_unk in [
        ({"intent": "UNK"}, True),
        ({"intent": "price", "label_source": "click"}, False),
    ]:
        live_bot.log_days([7], edit=with_turns(parking_questions(30, seed=1), **label))
        assert [t.labelled_unk for t, texts in found(8) if "park" in texts[0]] == [is_unk]


def test_thin_traffic_adds_up_over_days_and_undated_turns_count_too(live_bot, found):
    for number in range(7, 11):
        live_bot.log_days([number], chats=10, edit=with_turns(parking_questions(5, number)))
    assert (len(new(found(7))), len(new(found(10)))) == (0, 1)
    undated = pd.DataFrame({"text": parking_questions(30), "intent": None})
    undated.to_csv(live_bot.folder / "turns" / "undated.csv", index=False)
    assert len(new(found(7))) == 1


@pytest.mark.parametrize(
    ("offset", "usual_share", "topics"), [(0.8, 1, 0), (0.8, 0, 1), (4, 1, 1), (0, 0, 0)]
)
def test_a_cluster_near_an_intent_must_have_grown(offset, usual_share, topics):
    draw, axes = np.random.default_rng(0), np.eye(200)

    def around(centre, count):
        return unit(centre + draw.normal(0, 0.06, (count, 200)))

    examples = np.concatenate([around(axis, 20) for axis in axes[:10]])
    known = KnownIntents(examples, np.repeat([*"abcdefghij"], 20).tolist())
    turns = known.place(around(unit(axes[0] + offset * axes[99]), 30))
    wordings = wordings_of([Said(n, f"what about thing {n}", n, n) for n in range(30)])
    assert len(far_clusters(wordings, turns, known, lambda cluster: usual_share)) == topics


def test_a_sample_of_heavy_traffic_counts_right_and_outlasts_a_flood():
    draw = random.Random(0)
    texts = [f"about {draw.choice('ab')} number {n}" for n in range(3_000)]
    turns = [Said(n, text, n, n) for n, text in enumerate(texts)]
    sample = wordings_of(turns + [Said(-n, f"spam {n}", -1, -1) for n in range(1, 9_000)])
    real = [each for each in sample if each.words[0] == "about"]
    assert len(real) > 980
    assert sum(each.weight for each in real if "a" in each.words) == pytest.approx(1_500, rel=0.1)


def test_telling_words_are_shared_and_hold_no_number_or_mask():
    said = [f"{name} wants parking at gate 12 [phone]" for name in ("zoe", "zoe", "zoe", "al")]
    topic = [(words_of(text), {person}) for text, person in zip(said, [1, 1, 2, 3], strict=True)]
    others = [words_of("who wants a mug at home")] * 20
    assert telling_words(topic, others) == ["parking", "gate"]
    assert words_of("停车场 में पार्किंग!") == ("停车", "车场", "में", "पार्किंग")


def test_the_sentences_put_news_first_and_quote_only_for_the_webhook():
    old = Topic(turns=90, words=["vat"], examples=["vat?"], share=0.3, since=day(1))
    news = Topic(
        turns=30, words=["car", "park"], examples=["a\x1b b"], share=0.1, share_before=0.001
    ).model_copy(update={"is_news": True})
    assert describe_topics([old, news], 1) == [
        "A new topic about 'car' and 'park' fits no known intent: "
        "30 recent turns (10% of all, up from 0%).",
        "The report has 1 more new topic.",
    ]
    assert quote_topics([old, news]) == ["Examples about 'car' and 'park': 'a b'."]
