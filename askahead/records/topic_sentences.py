"""Says each new topic as a plain sentence with its figures."""

from collections.abc import Sequence

from askahead.common.wording import counted, joined, percents, quoted
from askahead.records.drift import Topic

_MOST_TOPICS_QUOTED, _EXAMPLES = 3, 3


def describe_topics(topics: Sequence[Topic], most: int) -> list[str]:
    """Return a sentence for each of the first `most` topics, and a count of the rest.

    These sentences are stored in many places, so they quote no one's message.
    """
    sentences = [_describe(topic) for topic in _news_first(topics)[:most]]
    if rest := len(topics) - len(sentences):
        sentences.append(f"The report has {counted(rest, 'more new topic')}.")
    return sentences


def quote_topics(topics: Sequence[Topic]) -> list[str]:
    """Return a sentence of example messages for each topic that tonight is the first to report."""
    news = [topic for topic in topics if topic.is_news and topic.examples]
    return [
        f"Examples{_about(topic)}: {joined([*map(quoted, topic.examples[:_EXAMPLES])])}."
        for topic in news[:_MOST_TOPICS_QUOTED]
    ]


def topic_size(topic: Topic) -> str:
    """Write a topic's size and trend, as in "30 recent turns (10% of all, up from 1%)"."""
    before, now = percents(round(topic.share_before or 0, 2), round(topic.share, 2))
    if topic.share_before is None:
        trend = ""
    elif topic.share > 1.5 * topic.share_before:
        trend = f", up from {before}"
    else:
        trend = f", down from {before}" if topic.share_before > 1.5 * topic.share else ", as before"
    return f"{counted(topic.turns, 'recent turn')} ({now} of all{trend})"


def _describe(topic: Topic) -> str:
    if topic.is_news:
        return f"A new topic{_about(topic)} fits no known intent: {topic_size(topic)}."
    subject = f"The topic{_about(topic)}, first reported on {topic.since},"
    return f"{subject} still fits no known intent: {topic_size(topic)}."


def _about(topic: Topic) -> str:
    return f" about {joined([*map(quoted, topic.words)])}" if topic.words else ""


def _news_first(topics: Sequence[Topic]) -> list[Topic]:
    return sorted(topics, key=lambda topic: not topic.is_news)
