"""The encoder that fine-tuning starts from: a published one, or one pre-trained and kept."""

import hashlib
import json
import tempfile
from pathlib import Path

from askahead.records.training import OnProgress
from askahead.storage.base import Storage
from askahead.tasks.interpret.inputs.conversations import Corpus, turns_of
from askahead.tasks.interpret.inputs.vocabulary import TOKENIZER_FILE, TokenVocabulary
from askahead.tasks.interpret.model.pretrained import FILES, ORIGIN_FILE, Pretrained
from askahead.tasks.interpret.model.published import load_encoder
from askahead.tasks.interpret.spec import AUTO, SCRATCH, InterpretTraining, ModelSettings
from askahead.tasks.interpret.train.language import encoder_for
from askahead.tasks.interpret.train.pretraining import pretrain
from askahead.training import ranks
from askahead.training.checkpoint import Checkpoint

CHECKPOINT_FILE = "checkpoint.safetensors"

_SHAPING = {"size", "pretraining", "one_pass", "attention", "max_tokens"}
_MOST_UNREADABLE = 0.01  # of the tokens
_TEXTS_TRIED = 5_000


def starting_encoder(
    corpus: Corpus,
    settings: ModelSettings,
    training: InterpretTraining,
    storage: Storage,
    on_progress: OnProgress,
) -> tuple[Pretrained, str]:
    """The encoder, and a few words on where it came from."""
    texts = [turn.text for turn in turns_of(corpus.train)]
    source, epochs = settings.encoder, settings.pretraining.epochs
    if source == AUTO:
        source = encoder_for([turn.text for turn in turns_of(corpus.train) if turn.by_user])
    if source != SCRATCH and not epochs:
        return load_encoder(source), f"starts from {source}"
    if epochs == 0:
        vocabulary = TokenVocabulary.train(texts, settings.size.vocabulary_size)
        return Pretrained.untrained(
            vocabulary, settings, training.seed
        ), "starts from random weights"

    cache = EncoderCache(storage, source, settings)
    kept = cache.newest()
    if kept and not _is_outgrown(kept, texts):
        return kept, f"reused the encoder pre-trained on {kept.origin.pretrained_on:,} turns"
    if source == SCRATCH:
        start = Pretrained.untrained(cache.vocabulary(texts, settings), settings, training.seed)
    else:
        start = load_encoder(source)
    checkpoint = cache.checkpoint(training.checkpoint_seconds)
    did = "resumed pre-training" if checkpoint.exists() else "pre-trained"
    result = pretrain(corpus, start, settings, training, on_progress, checkpoint)
    if ranks.is_first():
        cache.put(result)
    return result, f"{did} on {len(texts):,} turns, from {source}"


def _is_outgrown(kept: Pretrained, texts: list[str]) -> bool:
    """Whether the chats have doubled, or bring characters that its own vocabulary lacks."""
    sample = kept.vocabulary.encode(texts[:: len(texts) // _TEXTS_TRIED + 1])
    unreadable = sum(ids.count(kept.vocabulary.unknown) for ids in sample)
    lacking = not kept.is_published and unreadable > _MOST_UNREADABLE * sum(map(len, sample))
    return lacking or len(texts) >= 2 * kept.origin.pretrained_on


class EncoderCache:
    """Numbered encoders for one set of settings. The file that marks one as whole comes last."""

    def __init__(self, storage: Storage, source: str, settings: ModelSettings) -> None:
        shaping = json.dumps([source, settings.model_dump(include=_SHAPING)], sort_keys=True)
        self._storage = storage
        self._prefix = f"pretrained/{hashlib.sha256(shaping.encode()).hexdigest()[:16]}/"
        whole = [key for key in storage.list_keys(self._prefix) if key.endswith(ORIGIN_FILE)]
        self._last = max((int(key.split("/")[-2]) for key in whole), default=0)

    def newest(self) -> Pretrained | None:
        if not self._last:
            return None
        with tempfile.TemporaryDirectory() as folder:
            for name in FILES:
                content = self._storage.read(f"{self._prefix}{self._last}/{name}")
                if content is None:  # clearing the shelf, even halfway, only costs time
                    return None
                Path(folder, name).write_bytes(content)
            return Pretrained.load(Path(folder))

    def vocabulary(self, texts: list[str], settings: ModelSettings) -> TokenVocabulary:
        """A run that resumes must keep the first one's, though the chats have changed since."""
        key = self._next(TOKENIZER_FILE)
        while (kept := self._storage.read(key)) is None:
            trained = TokenVocabulary.train(texts, settings.size.vocabulary_size)
            self._storage.swap(key, None, trained.to_bytes())
        return TokenVocabulary.parse(kept)

    def checkpoint(self, seconds_between: float) -> Checkpoint:
        return Checkpoint(self._storage, self._next(CHECKPOINT_FILE), seconds_between)

    def put(self, encoder: Pretrained) -> None:
        with tempfile.TemporaryDirectory() as folder:
            encoder.save(Path(folder))
            for name in FILES:
                self._storage.write(self._next(name), Path(folder, name).read_bytes())
        self._storage.delete(self._next(CHECKPOINT_FILE))
        for key in self._storage.list_keys(self._prefix):
            if int(key.split("/")[-2]) <= self._last:
                self._storage.delete(key)

    def _next(self, name: str) -> str:
        return f"{self._prefix}{self._last + 1}/{name}"
