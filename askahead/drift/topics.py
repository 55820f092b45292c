"""Clusters messages that match no known intent. Each cluster may be a new intent."""

from collections import Counter

import numpy as np
from scipy.cluster import hierarchy

from askahead.records.drift import Topic

_MOST_TEXTS = 2_000
_MOST_TOPICS = 8
_FEWEST_TURNS = 4
_MERGE_DISTANCE = 0.85  # clusters merge below this mean cosine distance
_EXAMPLES, _WORDS, _CHARACTERS = 5, 3, 200


def topics_in(turns: list[str]) -> list[Topic]:
    """Cluster messages by their character n-grams, which needs no model and suits any language."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    counts = dict(
        Counter(filter(None, (t.strip()[:_CHARACTERS] for t in turns))).most_common(_MOST_TEXTS)
    )
    texts, repeats = np.array(list(counts), object), np.array(list(counts.values()))
    if repeats.sum() < _FEWEST_TURNS:
        return []
    ngrams = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True)
    vectors = ngrams.fit_transform(texts)
    similarity = (vectors @ vectors.T).toarray()
    clusters = np.zeros(len(texts), int)
    if len(texts) > 1:
        distances = np.maximum(0, 1 - similarity[np.triu_indices(len(texts), 1)])
        clusters = hierarchy.fcluster(
            hierarchy.linkage(distances, "average"), _MERGE_DISTANCE, "distance"
        )
    sizes, everywhere = np.bincount(clusters, repeats), _word_shares(list(texts))

    def topic(cluster: np.intp) -> Topic:
        members = np.flatnonzero(clusters == cluster)
        typical = texts[
            members[np.argsort(-similarity[np.ix_(members, members)] @ repeats[members])]
        ]
        here = _word_shares(list(typical))
        distinctive = sorted(
            here, key=lambda word: -here[word] * np.log(here[word] / everywhere[word])
        )
        return Topic(turns=sizes[cluster], words=distinctive[:_WORDS], examples=typical[:_EXAMPLES])

    largest = np.argsort(-sizes, kind="stable")[:_MOST_TOPICS]
    return [topic(cluster) for cluster in largest if sizes[cluster] >= _FEWEST_TURNS]


def _word_shares(texts: list[str]) -> dict[str, float]:
    words = Counter(word for text in texts for word in dict.fromkeys(text.lower().split()))
    return {word: count / len(texts) for word, count in words.most_common()}
