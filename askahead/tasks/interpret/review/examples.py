"""A snapshot's rows as turns to review, and the labelled ones with their vectors."""

import hashlib
import math
import warnings
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file
from scipy.cluster.vq import kmeans2

from askahead.data.owners import users_of
from askahead.data.snapshot import Rows, Table
from askahead.records.review import MAX_CONTEXT, EarlierTurn, ReviewTurn
from askahead.tasks.interpret.inference.meaning import Meaning
from askahead.tasks.interpret.inference.neighbours import Vectors
from askahead.tasks.interpret.inputs.tables import chats_around

_MOST_GROUPS = 12
_SAME_VECTOR = 0.99  # the cosine between two readings of one text, by one encoder
_PROBE = "which encoder wrote these vectors?"


def turns_at(table: Table, rows: Rows) -> list[ReviewTurn]:
    """Each of these rows, which must be in ascending order, in its conversation."""
    users, wanted = users_of(table).take(rows).tolist(), {*rows.tolist()}
    shops, chats = (table.column(name, rows).tolist() for name in ("shop_id", "conversation_id"))
    said: dict[int, tuple[str, list[EarlierTurn]]] = {}
    for conversation, members in zip(*chats_around(table, rows), strict=True):
        turns = [
            EarlierTurn("user" if each.by_user else "agent", each.text) for each in conversation
        ]
        for at, row in enumerate(members.tolist()):
            if row in wanted:
                said[row] = turns[at].text, turns[max(0, at - MAX_CONTEXT) : at]
    return [
        ReviewTurn(
            text=said[row][0],
            context=said[row][1],
            time=None if table.undated[row] else int(table.times[row]),
            shop_id=shop,
            user_id=user,
            conversation_id=chat,
        )
        for row, shop, user, chat in zip(rows.tolist(), shops, users, chats, strict=True)
    ]


def cached_vectors(
    meaning: Meaning, texts: Sequence[str], cache: Path, most_new: int
) -> tuple[Vectors, NDArray[np.bool_]]:
    """Each text's vector, and whether it has one: only the first `most_new` new texts get theirs.

    `cache` is rewritten to hold those of these texts, and no others.
    """
    if not meaning.is_semantic:  # n-grams are quicker to make than to store
        return meaning.vectors(texts), np.ones(len(texts), bool)
    probe = meaning.vectors([_PROBE])[0]
    keys, stored = [_key(text) for text in texts], _load(cache, probe)
    new = [*{key: text for key, text in zip(keys, texts, strict=True) if key not in stored}.items()]
    made = meaning.vectors(text for _, text in new[:most_new]).astype(np.float16)
    stored |= {key: vector for (key, _), vector in zip(new, made, strict=False)}
    has_vector = np.array([key in stored for key in keys], bool)
    vectors = np.zeros((len(texts), len(probe)), np.float16)
    for at in np.flatnonzero(has_vector):
        vectors[at] = stored[keys[at]]
    kept = {"keys": np.array(keys, np.uint64)[has_vector], "vectors": vectors[has_vector]}
    save_file(kept | {"probe": probe}, cache)
    return vectors.astype(np.float32), has_vector


def groups_within(vectors: Vectors, labels: Sequence[str]) -> list[int]:
    """Cluster each intent's examples by meaning, and number its groups from 1, largest first."""
    by_intent, groups = defaultdict[str, list[int]](list), np.ones(len(labels), int)
    for at, label in enumerate(labels):
        by_intent[label].append(at)
    for members in by_intent.values():
        distinct = len({each.tobytes() for each in vectors[members]})
        if (count := min(_MOST_GROUPS, round(math.sqrt(distinct / 2)))) > 1:
            with warnings.catch_warnings(action="ignore"):  # a group may come out empty
                _, found = kmeans2(vectors[members], count, minit="++", rng=0)
            groups[members] = 1 + np.argsort(-np.bincount(found), kind="stable").argsort()[found]
    return groups.tolist()


def _key(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest())


def _load(cache: Path, probe: Vectors) -> dict[int, NDArray[np.float16]]:
    """Nothing is taken from a cache that is damaged, or is from another encoder."""
    try:
        stored = load_file(cache)
        if stored["probe"] @ probe >= _SAME_VECTOR:
            return dict(zip(stored["keys"].tolist(), stored["vectors"], strict=True))
    except (OSError, SafetensorError, KeyError, ValueError):
        pass
    return {}
