"""Scorers for a table of turns: an exported model, and a TF-IDF baseline."""

import warnings
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from askahead.data.snapshot import Rows, Snapshot, Table
from askahead.scoring.scorer import BATCH_SIZE, in_batches
from askahead.tasks.interpret.inference.interpreter import Interpreter
from askahead.tasks.interpret.inputs.tables import ROWS_READ_AT_ONCE, chats_around

_SCORES_AT_ONCE = 2**22
_CONTEXT_TURNS = 4
_MAX_CHARACTERS = 1_000
_MAX_TRAINING_ROWS = 30_000
_MAX_WEIGHTS = 20_000_000  # the limit on n-grams times intents, for each vectorizer


class BundleScorer:
    """Scores turns with an exported SAM-BERT."""

    def __init__(self, bundle: Path, memory: Path | None = None) -> None:
        self._interpreter = Interpreter(bundle, memory)
        self.info, self.intents = self._interpreter.info, self._interpreter.intents

    def logits(self, table: Table, rows: Rows) -> NDArray[np.float32]:
        """The logits of these rows, each interpreted in the context of its conversation."""
        return np.concatenate(list(self._logits(table, rows)))

    def scores(self, table: Table, rows: Rows, snapshot: Snapshot) -> Iterator[NDArray[np.float32]]:
        return map(self.info.calibration.scores, self._logits(table, rows))

    def _logits(self, table: Table, rows: Rows) -> Iterator[NDArray[np.float32]]:
        for some in in_batches(rows, ROWS_READ_AT_ONCE):
            chats = chats_around(table, some)
            places = {
                row: (chat, turn)
                for chat, members in enumerate(chats.rows)
                for turn, row in enumerate(members.tolist())
            }
            for batch in in_batches(some, max(BATCH_SIZE, _SCORES_AT_ONCE // len(self.intents))):
                order = np.array(sorted(batch.tolist(), key=places.__getitem__), np.int64)
                wanted = defaultdict[int, list[int]](list)
                for chat, turn in map(places.__getitem__, order.tolist()):
                    wanted[chat].append(turn)
                conversations = [chats.conversations[chat] for chat in wanted]
                logits = self._interpreter.logits(
                    conversations, [*wanted.values()], table.days[order]
                )
                yield logits[np.argsort(order)]


class TfIdf:
    """A linear SVM on the turn's words and characters, and on the words of the turns before it."""

    def __init__(self, table: Table, train: Rows) -> None:
        from sklearn.compose import make_column_transformer
        from sklearn.feature_extraction.text import TfidfVectorizer
        from sklearn.pipeline import make_pipeline
        from sklearn.svm import LinearSVC

        train = train[-_MAX_TRAINING_ROWS:]
        labels = table.column("intent", train).tolist()
        texts = _with_context(table, train)
        common = {"sublinear_tf": True, "max_features": _MAX_WEIGHTS // len({*labels})}
        words = common | {"ngram_range": (1, 2), "token_pattern": r"\w+|^"}  # ^ matches empty text
        features = make_column_transformer(
            (TfidfVectorizer(analyzer="char", ngram_range=(1, 4), **common), 0),
            *((TfidfVectorizer(**words), column) for column in range(texts.shape[1])),
        )
        with warnings.catch_warnings(action="ignore"):  # a baseline need not converge fully
            svm = LinearSVC(C=0.5, tol=0.1, dual=True, random_state=0)
            self._pipeline = make_pipeline(features, svm).fit(texts, labels)
        self.intents: list[str] = svm.classes_.tolist()

    def scores(self, table: Table, rows: Rows, snapshot: Snapshot) -> Iterator[NDArray[np.float32]]:
        texts = _with_context(table, rows)
        for batch in in_batches(np.arange(len(rows))):
            margins = self._pipeline.decision_function(texts[batch])
            yield np.column_stack([-margins, margins]) if margins.ndim == 1 else margins


def _with_context(table: Table, rows: Rows) -> NDArray[np.object_]:
    """Three texts for each row: its own, the previous turn, and the three turns before that."""
    found = {}
    for conversation, members in zip(*chats_around(table, rows), strict=True):
        texts = [""] * _CONTEXT_TURNS + [turn.text[:_MAX_CHARACTERS] for turn in conversation]
        for i, row in enumerate(members):
            *earlier, previous, text = texts[i : i + _CONTEXT_TURNS + 1]
            found[row] = text, previous, " ".join(earlier)
    return np.array([found[row] for row in rows], object)
