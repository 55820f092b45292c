"""The tokenizer and its special tokens."""

import functools
import itertools
import string
from pathlib import Path
from typing import Self

from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, trainers

from askahead.common.remembering import remembering
from askahead.errors import Refusal
from askahead.tasks.interpret.inputs.conversations import Corpus, turns_of

TOKENIZER_FILE = "tokenizer.json"

_SPECIAL = {"[UNK]": "<unk>", "[CLS]": "<s>", "[SEP]": "</s>", "[MASK]": "<mask>"}
_CHARACTERS_READ = 10_000  # from each end of a long text; no window can hold more
_TEXTS_REMEMBERED = 50_000


class TokenVocabulary:
    """A tokenizer, plus [QUE] and [ANS], which mark user and agent turns and take the next ids."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        tokenizer.no_padding()
        tokenizer.no_truncation()
        tokenizer.encode_special_tokens = True  # a typed "[SEP]" is ordinary text
        self._tokenizer = tokenizer
        # MPNet's vocabulary has both spellings, so go by those that the tokenizer itself uses.
        used = {*tokenizer.encode("").tokens, getattr(tokenizer.model, "unk_token", None)}
        used |= {"<mask>"} if "<s>" in used else set()
        spellings = (sorted(pair, key=lambda each: each not in used) for pair in _SPECIAL.items())
        self.unknown, self.cls, self.sep, self.mask = (self._id(*each) for each in spellings)
        self.que: int = tokenizer.get_vocab_size()
        self.ans = self.que + 1

    def __len__(self) -> int:
        return self.ans + 1

    @classmethod
    def of(cls, corpus: Corpus, size: int) -> Self:
        """Learn a vocabulary that has no piece from a word which only one person used.

        Such a word may be a name, and a version cannot be rewritten when its user is forgotten.
        """
        texts = [turn.text for turn in turns_of(corpus.train)]
        return cls.train(texts, size, _shared_words(corpus) if corpus.owners else None)

    @classmethod
    def train(cls, texts: list[str], size: int, pieces_from: list[str] | None = None) -> Self:
        """Learn a WordPiece vocabulary. The same texts always give the same one.

        It has every character of `texts`. Longer pieces come from `pieces_from`, if it is given.
        """
        learner = _word_pieces({})
        seen = {c for text in texts for c in learner.normalizer.normalize_str(text)}
        letters = sorted({*seen, *string.ascii_lowercase, *string.digits} - {" "})
        # Fix the characters' ids: the trainer breaks ties by id, and its own numbering varies.
        fixed = [*_SPECIAL, *letters, *(f"##{c}" for c in letters if _joins_words(learner, c))]
        trainer = trainers.WordPieceTrainer(
            vocab_size=size, min_frequency=2, special_tokens=fixed, show_progress=False
        )
        learner.train_from_iterator(texts if pieces_from is None else pieces_from, trainer)
        return cls(_word_pieces(learner.get_vocab()))

    @classmethod
    def parse(cls, content: bytes) -> Self:
        return cls(Tokenizer.from_buffer(content))

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls.parse((folder / TOKENIZER_FILE).read_bytes())

    def to_bytes(self) -> bytes:
        return self._tokenizer.to_str().encode()

    def save(self, folder: Path) -> None:
        (folder / TOKENIZER_FILE).write_bytes(self.to_bytes())

    def encode(self, texts: list[str]) -> list[list[int]]:
        """The token ids of each text, without special tokens."""
        ends = [
            f"{text[:_CHARACTERS_READ]} {text[-_CHARACTERS_READ:]}"
            if len(text) > 2 * _CHARACTERS_READ
            else text
            for text in texts
        ]
        return self._ids_of(ends)

    def _ids_of(self, texts: list[str]) -> list[list[int]]:
        encoded = self._tokenizer.encode_batch_fast(texts, add_special_tokens=False)
        return [each.ids for each in encoded]

    def _id(self, *spellings: str) -> int:
        for spelling in spellings:
            if (found := self._tokenizer.token_to_id(spelling)) is not None:
                return found
        raise Refusal(f"The encoder's tokenizer has no {spellings[0]}. Choose a BERT-like encoder.")


class ServingVocabulary(TokenVocabulary):
    """Tokenizes without a pool of threads, and remembers the turns that chats keep bringing."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        super().__init__(tokenizer)
        self._of_text = remembering(
            lambda text: tokenizer.encode(text, add_special_tokens=False).ids
        )

    def _ids_of(self, texts: list[str]) -> list[list[int]]:
        return [self._of_text(text) for text in texts]


def _shared_words(corpus: Corpus) -> list[str]:
    """Each training turn, without the words that only one identified person used."""
    splitter = _word_pieces({})

    @functools.lru_cache(_TEXTS_REMEMBERED)
    def words_of(text: str) -> list[str]:
        normal = splitter.normalizer.normalize_str(text)
        return [word for word, _ in splitter.pre_tokenizer.pre_tokenize_str(normal)]

    only_user: dict[str, int] = {}  # negative once a word is known not to be one person's
    for conversation, owner in zip(corpus.train, corpus.owners, strict=True):
        for word in itertools.chain.from_iterable(words_of(turn.text) for turn in conversation):
            if only_user.setdefault(word, owner) != owner:
                only_user[word] = -1
    return [
        " ".join(word for word in words_of(turn.text) if only_user[word] < 0)
        for turn in turns_of(corpus.train)
    ]


def _word_pieces(ids: dict[str, int]) -> Tokenizer:
    tokenizer = Tokenizer(models.WordPiece(ids, unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.BertNormalizer(strip_accents=False)
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    return tokenizer


def _joins_words(tokenizer: Tokenizer, character: str) -> bool:
    """Whether a character can be inside a word. Punctuation and Chinese characters cannot."""
    twice = tokenizer.normalizer.normalize_str(character * 2)
    return len(tokenizer.pre_tokenizer.pre_tokenize_str(twice)) == 1
