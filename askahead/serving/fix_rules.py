"""Decides in which conversations a reviewed label changes the answer to its text.

No list of words can say, in every language, that "yes" or "the second one" needs its context. So a
label holds where the turns before are the same, and further only on evidence: the reviewer's word,
or a whole sentence with which someone opened a conversation. Neither length nor opening is enough
alone.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Self

from askahead.common.sentences import is_sentence
from askahead.records.review import plain_text

Context = tuple[tuple[str, str], ...]
Reach = Literal["context", "opening", "everywhere"]
"""After the same turns only; also as a conversation's first turn; or after any turns."""

TURNS_COMPARED = 2  # "yes" answers the agent's question, which is about the user's turn before it


class Fix(NamedTuple):
    text: str
    """As `plain_text` gives it."""
    context: Context
    intent: str
    everywhere: bool | None

    @property
    def reach(self) -> Reach:
        if self.everywhere is not None:
            return "everywhere" if self.everywhere else "context"
        if not is_sentence(self.text):
            return "context"
        return "opening" if self.context else "everywhere"


@dataclass
class TextFixes:
    """What all the labels of one text come to."""

    by_context: dict[Context, str] = field(default_factory=dict)
    elsewhere: str | None = None

    @classmethod
    def of(cls, oldest_first: Iterable[Fix]) -> Self:
        newest, fixes = dict[Context, Fix](), cls()
        for fix in oldest_first:
            if fix.everywhere:
                newest, fixes.elsewhere = {}, fix.intent
            else:
                newest[fix.context] = fix
        fixes.by_context = {context: fix.intent for context, fix in newest.items()}
        # Two meanings in two contexts prove that the text does not stand alone.
        if len(intents := {*fixes.by_context.values()}) == 1 and not fixes.elsewhere:
            reaches, (intent,) = {fix.reach for fix in newest.values()}, intents
            if reaches != {"context"}:
                fixes.by_context[()] = intent
            fixes.elsewhere = intent if "everywhere" in reaches else None
        return fixes

    def after(self, context: Context) -> str | None:
        return self.by_context.get(context, self.elsewhere)


def context_of(earlier: Sequence[tuple[str, str]]) -> Context:
    return tuple((role, plain_text(text)) for role, text in earlier[-TURNS_COMPARED:])
