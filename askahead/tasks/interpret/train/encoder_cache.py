"""Provides the encoder that fine-tuning starts from, and caches pre-trained ones in the store."""

import hashlib
import json
import tempfile
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from askahead.common.masking import MaskKind
from askahead.records.training import OnProgress
from askahead.registry.caches import drop_encoders_masked_otherwise, encoder_folder
from askahead.registry.store import Damaged, Store
from askahead.storage.base import Storage
from askahead.tasks.interpret.inputs.conversations import Corpus, turns_of
from askahead.tasks.interpret.inputs.vocabulary import TOKENIZER_FILE, TokenVocabulary
from askahead.tasks.interpret.model.pretrained import FILES, ORIGIN_FILE, Origin, Pretrained
from askahead.tasks.interpret.model.published import load_encoder
from askahead.tasks.interpret.spec import AUTO, SCRATCH, InterpretTraining, ModelSettings
from askahead.tasks.interpret.train.language import encoder_for
from askahead.tasks.interpret.train.pretraining import pretrain
from askahead.training import ranks
from askahead.training.checkpoint import Checkpoint

CHECKPOINT_FILE = "checkpoint.safetensors"

_CACHE_KEY_SETTINGS = {"size", "pretraining", "one_pass", "attention", "max_tokens"}
_MAX_UNKNOWN_SHARE = 0.01  # the fraction of tokens that may be [UNK] before pre-training again
_SAMPLE_TEXTS = 5_000


def starting_encoder(
    corpus: Corpus,
    settings: ModelSettings,
    training: InterpretTraining,
    storage: Storage,
    on_progress: OnProgress,
    masked: Collection[MaskKind] = (),
    live_encoder: str | None = None,
) -> tuple[Pretrained, str]:
    """Load, reuse or pre-train an encoder. Return it with a short description of its origin.

    `masked` names the kinds of private data that are masked in the corpus. `live_encoder` is the
    source of the encoder that the live model started from.
    """
    texts = [turn.text for turn in turns_of(corpus.train)]
    source, epochs = settings.encoder, settings.pretraining.epochs
    if source == AUTO:
        users_texts = [turn.text for turn in turns_of(corpus.train) if turn.by_user]
        source = encoder_for(users_texts, live_encoder)
    if source != SCRATCH and not epochs:
        return load_encoder(source), f"starts from {source}"
    if epochs == 0:
        vocabulary = TokenVocabulary.of(corpus, settings.size.vocabulary_size)
        untrained = Pretrained.untrained(vocabulary, settings, training.seed)
        return untrained, "starts from random weights"

    cache = EncoderCache(storage, source, settings, masked)
    cached = cache.newest()
    if cached and not _is_outgrown(cached, texts):
        return cached, f"reused the encoder pre-trained on {cached.origin.pretrained_on:,} turns"
    if source == SCRATCH:
        start = Pretrained.untrained(cache.vocabulary(corpus, settings), settings, training.seed)
    else:
        start = load_encoder(source)
    checkpoint = cache.checkpoint(training.checkpoint_seconds)
    action = "resumed pre-training" if checkpoint.exists() else "pre-trained"
    result = pretrain(corpus, start, settings, training, on_progress, checkpoint)
    if ranks.is_first():
        cache.put(result)
    return result, f"{action} on {len(texts):,} turns, from {source}"


def live_encoder_in(store: Store) -> str | None:
    """The source of the live model's encoder. A damaged version must not stop its replacement."""
    with suppress(Damaged):
        if version := store.pointer().version:
            with store.bundle(version, only=ORIGIN_FILE) as folder:
                return Origin.load(folder / ORIGIN_FILE).source
    return None


def _is_outgrown(cached: Pretrained, texts: list[str]) -> bool:
    """Whether the chats have doubled since pre-training, or have too many unknown tokens.

    Unknown tokens count only for an encoder from scratch, whose vocabulary can be learned again.
    """
    sample = cached.vocabulary.encode(texts[:: len(texts) // _SAMPLE_TEXTS + 1])
    unknown_tokens = sum(ids.count(cached.vocabulary.unknown) for ids in sample)
    lacking = not cached.is_published and unknown_tokens > _MAX_UNKNOWN_SHARE * sum(
        map(len, sample)
    )
    return lacking or len(texts) >= 2 * cached.origin.pretrained_on


class EncoderCache:
    """The pre-trained encoders for one set of settings, in numbered folders in the store.

    `ORIGIN_FILE` is written last, and marks a folder as complete.
    """

    def __init__(
        self, storage: Storage, source: str, settings: ModelSettings, masked: Collection[MaskKind]
    ) -> None:
        identity = json.dumps(
            [source, settings.model_dump(include=_CACHE_KEY_SETTINGS)], sort_keys=True
        )
        self._storage, self._masked = storage, masked
        self._prefix = encoder_folder(hashlib.sha256(identity.encode()).hexdigest()[:16], masked)
        complete = [key for key in storage.list_keys(self._prefix) if key.endswith(ORIGIN_FILE)]
        self._last = max((int(key.split("/")[-2]) for key in complete), default=0)

    def newest(self) -> Pretrained | None:
        if not self._last:
            return None
        with tempfile.TemporaryDirectory() as folder:
            for name in FILES:
                content = self._storage.read(f"{self._prefix}{self._last}/{name}")
                if content is None:  # a partly deleted encoder is a cache miss
                    return None
                Path(folder, name).write_bytes(content)
            return Pretrained.load(Path(folder))

    def vocabulary(self, corpus: Corpus, settings: ModelSettings) -> TokenVocabulary:
        """The vocabulary for the next encoder, which is stored as soon as it is trained.

        A resumed run must use the same vocabulary, even if the chats have changed since.
        """
        key = self._next(TOKENIZER_FILE)
        while (cached := self._storage.read(key)) is None:
            trained = TokenVocabulary.of(corpus, settings.size.vocabulary_size)
            self._storage.swap(key, None, trained.to_bytes())
        return TokenVocabulary.parse(cached)

    def checkpoint(self, seconds_between: float) -> Checkpoint:
        return Checkpoint(self._storage, self._next(CHECKPOINT_FILE), seconds_between)

    def put(self, encoder: Pretrained) -> None:
        """Store a new encoder, then delete its checkpoint and all older encoders."""
        with tempfile.TemporaryDirectory() as folder:
            encoder.save(Path(folder))
            for name in FILES:
                self._storage.write(self._next(name), Path(folder, name).read_bytes())
        self._storage.delete(self._next(CHECKPOINT_FILE))
        for key in self._storage.list_keys(self._prefix):
            if int(key.split("/")[-2]) <= self._last:
                self._storage.delete(key)
        drop_encoders_masked_otherwise(self._storage, self._masked)

    def _next(self, name: str) -> str:
        return f"{self._prefix}{self._last + 1}/{name}"
