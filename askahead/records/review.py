"""The turns that wait for a reviewer, and the labels that reviewers gave."""

import re
import string
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal, NamedTuple, Self

from pydantic import Field, field_validator

from askahead.common.document import Document
from askahead.common.masking import Masker
from askahead.records.forgotten import NO_SHOP, Speaker
from askahead.records.traffic import digest_of

Reason = Literal["new_topic", "doubtful", "unhappy", "waiting", "suspect", "random", "example"]
"""Why a turn is in the queue. An `example` is there only for the view of its intent."""

MAX_CONTEXT = 20
"""The number of earlier turns that are kept with a turn."""

Said = tuple[tuple[tuple[str, str], ...], str]
"""A turn's earlier turns and its own text, as plain texts. Its exact copies have the same."""

_LONGEST_NAME, _HANDOVER = 200, "(handover)"
_ENDINGS = " .,!?…¿¡。、؟।"
_NO_WORDS = re.compile(rf"[\d{re.escape(string.punctuation)}]+")
_NAME_GAPS = re.compile(r"[\s_-]+")


class EarlierTurn(NamedTuple):
    role: str
    """`user` or `agent`."""
    text: str


class Likely(NamedTuple):
    intent: str
    score: float


class ReviewTurn(Document):
    """A user's turn in its conversation. The texts are masked, and the ids are for `forget`."""

    text: str
    context: list[EarlierTurn] = Field(default_factory=list)
    """The turns before it, oldest first. Only the last `MAX_CONTEXT` are kept."""
    request_id: str | None = None
    """The log's key for the request, or None for a row of the spec's own files."""
    time: int | None = None
    """When it was said, in microseconds since 1970."""
    shop_id: str | None = None
    user_id: str | None = None
    conversation_id: str | None = None

    @field_validator("context")
    @classmethod
    def _only_the_last(cls, context: list[EarlierTurn]) -> list[EarlierTurn]:
        return context[-MAX_CONTEXT:]

    @property
    def turn_id(self) -> str:
        """The same on every night. A row of a file is known by what was said."""
        content = [self.shop_id, self.conversation_id, self.context, self.text]
        return self.request_id or digest_of(content)

    @property
    def said(self) -> Said:
        return said(self.context, self.text)

    @property
    def follows_a_question(self) -> bool:
        """Whether its user spoke before, so that its own words may not say what it means."""
        return any(role == "user" for role, _ in self.context)

    @property
    def speaker(self) -> Speaker:
        shop = self.shop_id or (NO_SHOP if self.request_id else None)
        return Speaker(shop, self.user_id, self.conversation_id)

    def reworded(self, edit: Callable[[str], str]) -> Self:
        context = [EarlierTurn(role, edit(text)) for role, text in self.context]
        return self.model_copy(update={"text": edit(self.text), "context": context})


class ReviewItem(Document):
    """A turn in the review queue."""

    turn: ReviewTurn
    reason: Reason
    rank: int | None = None
    """The lowest is handed out first. With None, it shows only in its cluster or its intent."""
    label: str | None = None
    """The label that it has from the files or from feedback, even one that is still waiting."""
    answer: str | None = None
    """What the model itself answered, never a fix."""
    version: str | None = None
    """The version that gave `answer`."""
    likeliest: list[Likely] = Field(default_factory=list)
    """Best first."""
    cluster: str | None = None
    """The same for all the turns of one new topic. It must not hold users' words."""
    group: int | None = None
    """For an example, the number of its group of alike ones within its intent."""
    copies: int = 0
    """The number of other turns that are near-copies of it, and are left out of the queue."""
    draw: dict[str, Any] | None = None
    """How a `random` turn was drawn. It must not hold users' words."""

    def reworded(self, edit: Callable[[str], str]) -> Self:
        """A copy in which `edit` has seen every text, since a user may have typed a label too."""
        changes = {
            "turn": self.turn.reworded(edit),
            "label": self.label and edit(self.label),
            "answer": self.answer and edit(self.answer),
            "likeliest": [Likely(edit(intent), score) for intent, score in self.likeliest],
        }
        return self.model_copy(update=changes)


class ReviewLabel(Document):
    """One entry in the audit of labels. It has its own copy of the turn, to outlive the log."""

    number: int
    """A later label has a higher one."""
    action: str
    """The id that the labels of one key press or one import share. They are undone together."""
    item: ReviewItem
    """The turn as it was in the queue."""
    intent: str
    by: str
    time: int
    everywhere: bool | None = None
    """Whether the text means this in every conversation, if the reviewer said so."""
    undone_by: str | None = None
    undone_at: int | None = None


def plain_text(text: str) -> str:
    """A text without what leaves its meaning alone: letter case, spacing and the closing marks."""
    spaced = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    return spaced.strip(_ENDINGS) or spaced


def said(context: Sequence[tuple[str, str]], text: str) -> Said:
    return tuple((role, plain_text(each)) for role, each in context if each), plain_text(text)


def is_fit_name(name: str, masker: Masker) -> bool:
    """Whether a reviewer may give a new intent this name."""
    is_plain = name.isprintable() and masker.text(name) == name
    return is_plain and len(name) <= _LONGEST_NAME and name != _HANDOVER


def plain_name(name: str) -> str:
    return _NAME_GAPS.sub("", plain_text(name))


def same_name(name: str, intents: Iterable[str]) -> str | None:
    """The intent that has this name, or differs from it only in case, spaces, `_` and `-`."""
    wanted = plain_name(name)
    alike = [each for each in intents if plain_name(each) == wanted]
    return name if name in alike else min(alike, default=None)


def text_digest(text: str) -> str:
    """The same for texts that differ only in case, spacing, punctuation and numbers."""
    return digest_of(_NO_WORDS.sub(" ", plain_text(text)).split())
