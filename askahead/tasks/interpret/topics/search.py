"""Finds the topics in a snapshot's recent turns, and describes each for the report."""

import datetime as dt
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from askahead.data.owners import owners_of, users_of
from askahead.data.period import Period
from askahead.data.snapshot import Rows
from askahead.protocols.monitoring import FoundTopic
from askahead.records.drift import DayShare, Topic
from askahead.tasks.interpret.inference.info import INTERPRETER_FILE, InterpreterInfo
from askahead.tasks.interpret.inference.meaning import Meaning
from askahead.tasks.interpret.inference.neighbours import Vectors
from askahead.tasks.interpret.spec import InterpretSpec
from askahead.tasks.interpret.topics.clusters import (
    FEWEST_VOICES,
    Cluster,
    far_clusters,
    voices_of,
)
from askahead.tasks.interpret.topics.known import KnownIntents
from askahead.tasks.interpret.topics.selection import Selection, sample
from askahead.tasks.interpret.topics.wordings import Said, wordings_of
from askahead.tasks.interpret.topics.words import telling_words

_MOST_TURNS, _MOST_CHARACTERS = 20_000, 400
_MOST_TOPICS, _EXAMPLES, _CHARACTERS_QUOTED = 8, 5, 200
_FEWEST_EARLIER_TURNS, _FEWEST_TURNS_A_DAY = 50, 10
_MOST_UNK_LABELS_NEEDED = 8


class TopicSearch:
    """One night's search. Texts are turned into vectors only once they are needed."""

    def __init__(
        self, period: Period, bundle: Path, spec: InterpretSpec, reported: Sequence[Topic]
    ) -> None:
        self._reported = [(each.since, each.examples) for each in reported if each.examples]
        self._period, self._table, self._bundle = period, period.snapshot.examples, bundle
        live_intents = InterpreterInfo.load(bundle / INTERPRETER_FILE).intents
        self._rows = Selection.of(period, spec, live_intents)
        self._recent = sample(self._rows.recent, _MOST_TURNS)
        self._wordings = wordings_of(self._said(self._recent))

    def topics(self) -> list[FoundTopic]:
        """The largest topics, with those that people have labelled UNK last."""
        if voices_of(self._wordings) < FEWEST_VOICES or len(self._rows.examples) < 2:
            return []
        vectors = self._vectors([each.text for each in self._wordings])
        clusters = far_clusters(self._wordings, vectors, self._known, self._usual_share)
        found = [self._describe(cluster) for cluster in clusters]
        found.sort(key=lambda each: (each.topic.labelled_unk, -each.topic.turns))
        return found[:_MOST_TOPICS]

    def _describe(self, cluster: Cluster) -> FoundTopic:
        weights = {turn.row: each.weight for each in cluster.wordings for turn in each.turns}
        rows, share = np.array([*weights]), sum(weights.values()) / len(self._recent)
        own_words = {each.words for each in cluster.wordings}
        others = (each.words for each in self._wordings if each.words not in own_words)
        by_person = {each.turns[0].person: each.text for each in cluster.wordings[::-1]}
        quoted = [each.text for each in cluster.wordings if each.text in by_person.values()]
        unk_labels = cluster.holds(self._off_topic).sum()
        is_off_topic = unk_labels >= min(len(rows) / 4, _MOST_UNK_LABELS_NEEDED)
        since = self._first_reported(cluster)
        topic = Topic(
            turns=round(share * len(self._rows.recent)),
            words=telling_words([(each.words, each.people) for each in cluster.wordings], others),
            examples=[text[:_CHARACTERS_QUOTED] for text in quoted[:_EXAMPLES]],
            share=min(1, share),
            share_before=cluster.holds(self._earlier).mean() if self._has_history else None,
            days=self._days(cluster, weights),
            intent=cluster.nearest_intent,
            since=since or self._period.snapshot.info.date,
            is_news=not since and not is_off_topic,
            labelled_unk=is_off_topic,
        )
        return FoundTopic(topic, rows)

    def _first_reported(self, cluster: Cluster) -> dt.date | None:
        """Recognise an earlier night's topic by its examples, which works across models too."""
        found = (day for day, quoted in self._quoted if cluster.holds(quoted).mean() >= 1 / 3)
        return min(found, default=None)

    def _usual_share(self, cluster: Cluster) -> float:
        """With no earlier traffic, the examples are the only sign of what is usual."""
        if self._first_reported(cluster):  # a topic does not become usual by lasting
            return 0
        return cluster.holds(self._earlier if self._has_history else self._known.examples).mean()

    def _days(self, cluster: Cluster, weights: dict[int, float]) -> list[DayShare]:
        rows = np.concatenate([self._rows.earlier, self._recent])
        held = np.append(cluster.holds(self._earlier), [weights.get(r, 0) for r in self._recent])
        days = self._table.days[rows]
        return [
            DayShare(day=day.item(), share=min(1, held[days == day].mean()), turns=turns)
            for day in np.unique(days[~np.isnat(days)])
            if (turns := (days == day).sum()) >= _FEWEST_TURNS_A_DAY
        ]

    @property
    def _has_history(self) -> bool:
        return len(self._rows.earlier) >= _FEWEST_EARLIER_TURNS

    @cached_property
    def _meaning(self) -> Meaning:
        return Meaning(self._bundle)

    @cached_property
    def _known(self) -> KnownIntents:
        rows = self._rows.examples
        examples = zip(self._texts(rows), self._table.column("intent", rows).tolist(), strict=True)
        texts, intents = zip(*dict.fromkeys(examples), strict=True)
        return KnownIntents(self._meaning.vectors(texts), intents)

    @cached_property
    def _quoted(self) -> list[tuple[dt.date, Vectors]]:
        return [(since, self._vectors(texts)) for since, texts in self._reported if since]

    @cached_property
    def _earlier(self) -> Vectors:
        return self._vectors(self._texts(self._rows.earlier))

    @cached_property
    def _off_topic(self) -> Vectors:
        return self._vectors(self._texts(self._rows.off_topic))

    def _vectors(self, texts: list[str]) -> Vectors:
        return self._known.place(self._meaning.vectors(texts))

    def _texts(self, rows: Rows) -> list[str]:
        texts = self._table.column("text", rows).fill_null("").tolist()
        return [text[:_MOST_CHARACTERS] for text in texts]

    def _said(self, rows: Rows) -> list[Said]:
        table = self._table
        threads = table.column("thread", rows).dictionary_encode().indices.fill_null(-1).to_numpy()
        conversations = np.where(threads < 0, -1 - rows, threads).tolist()
        people, is_named = owners_of(table)[rows].tolist(), users_of(table).take(rows).is_valid()
        columns = (rows.tolist(), self._texts(rows), people, conversations, is_named.tolist())
        return list(map(Said, *columns))
