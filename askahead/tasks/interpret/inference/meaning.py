"""Turns texts into unit vectors, whose dot product says how alike two texts are. Needs no torch.

The vectors come from the encoder as it was before fine-tuning, because fine-tuning pulls unknown
topics into known intents, and memorises wrong labels. A bundle without that encoder, from scratch
or from an earlier release, gets vectors of character n-grams, which see only shared spelling.
"""

import re
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from safetensors import safe_open

from askahead.protocols.recipe import WEIGHTS_FILE
from askahead.scoring.onnx_model import Inputs, OnnxModel
from askahead.tasks.interpret.inference.info import INTERPRETER_FILE, InterpreterInfo
from askahead.tasks.interpret.inference.neighbours import Vectors, unit
from askahead.tasks.interpret.inputs.vocabulary import TokenVocabulary

MEANING_FILE = "meaning.onnx"

# Fine-tuning freezes a published encoder's word embeddings, so the bundle need not hold them again.
# They are four fifths of the multilingual encoder.
_WORD_TABLE = "encoder.embeddings.words.weight"
_MOST_CHARACTERS, _MOST_TOKENS = 1_000, 128
_TOKENS_PER_BATCH = 512

_NGRAM_SIZES = (3, 4, 5)
_NGRAM_DIMENSIONS = 1_024
_BETWEEN_WORDS = re.compile(r"[\s!-/:-@\[-`{-~]+")


class Meaning:
    """The vectors of one bundle. Those of two bundles may not be comparable."""

    def __init__(self, bundle: Path) -> None:
        self.is_semantic = (bundle / MEANING_FILE).exists()
        """Whether the vectors come from an encoder, and not from character n-grams."""
        self._encoder = SentenceEncoder(bundle) if self.is_semantic else None

    def vectors(self, texts: Iterable[str]) -> Vectors:
        """A unit vector for each text, read without its conversation: [texts, dimensions].

        Equal texts are read once. In int8, a vector moves a little with the rest of its batch.
        """
        numbers: dict[str, int] = {}
        rows = [numbers.setdefault(text[:_MOST_CHARACTERS], len(numbers)) for text in texts]
        encode = self._encoder.vectors if self._encoder else ngram_vectors
        return encode([*numbers])[rows]


class SentenceEncoder:
    """Runs a bundle's starting encoder, and averages the states of each text's tokens."""

    def __init__(self, bundle: Path) -> None:
        self._model = OnnxModel(bundle, file=MEANING_FILE)
        self._vocabulary = TokenVocabulary.load(bundle)
        self._room = min(_MOST_TOKENS, InterpreterInfo.load(bundle / INTERPRETER_FILE).max_tokens)
        with safe_open(bundle / WEIGHTS_FILE, "numpy") as weights:
            self._words = weights.get_tensor(_WORD_TABLE)

    def vectors(self, texts: list[str]) -> Vectors:
        batches = self.batches(texts or [""])
        rows, means = zip(*((at, self._model.scores(batch)) for at, batch in batches), strict=True)
        return unit(np.concatenate(means)[np.argsort(np.concatenate(rows))])[: len(texts)]

    def batches(self, texts: list[str]) -> Iterator[tuple[list[int], Inputs]]:
        """Batch the texts that have the same number of tokens, so that nothing is padded."""
        vocabulary = self._vocabulary
        tokens = [
            [vocabulary.cls, *ids[: self._room - 2], vocabulary.sep]
            for ids in vocabulary.encode(texts)
        ]
        by_length: dict[int, list[int]] = {}
        for row, ids in enumerate(tokens):
            by_length.setdefault(len(ids), []).append(row)
        for length, rows in by_length.items():
            size = _TOKENS_PER_BATCH // length
            for taken in (rows[start : start + size] for start in range(0, len(rows), size)):
                words = self._words[np.array([tokens[row] for row in taken])]
                yield taken, {"words": words.astype(np.float32)}


def ngram_vectors(texts: list[str]) -> Vectors:
    """Hash the character n-grams of each text's words into a unit vector."""
    vectors = np.zeros((len(texts), _NGRAM_DIMENSIONS), np.float32)
    for vector, text in zip(vectors, texts, strict=True):
        words = [f" {word} " for word in _BETWEEN_WORDS.split(text.lower()) if word]
        ngrams = {w[i : i + n] for w in words for n in _NGRAM_SIZES for i in range(len(w) - n + 1)}
        codes = np.array([zlib.crc32(ngram.encode()) for ngram in ngrams or {text}])
        # With random signs, the n-grams that share a dimension cancel out on average.
        np.add.at(vector, codes % _NGRAM_DIMENSIONS, np.where(codes >> 31, 1, -1))
    return unit(vectors)
