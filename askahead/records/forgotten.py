"""The list of forgotten people. It holds salted digests of their ids, never the ids."""

import hashlib
import secrets
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Literal, NamedTuple

from pydantic import ConfigDict, Field

from askahead.common.document import Document
from askahead.common.names import plain_id

IdKind = Literal["user", "conversation"]

NO_SHOP = ""
"""The shop of a request that was sent to the server without one."""


class Speaker(NamedTuple):
    """The ids of one row. The shop is None in a file that does not say whose the row is."""

    shop: str | None
    user: str | None
    conversation: str | None

    def digested(self, salt: str) -> "Speaker":
        user = self.user and id_digest(salt, "user", self.user)
        conversation = self.conversation and id_digest(salt, "conversation", self.conversation)
        return Speaker(self.shop and plain_id(self.shop), user, conversation)


class Entry(Document):
    """One forgotten user or conversation."""

    model_config = ConfigDict(frozen=True)

    salt: str
    digest: str
    shop: str | None
    """None stands for every shop."""
    person: str
    """The same for all the entries that were made to forget one person."""
    only_without_user: bool = False
    """Set for a user's conversation, in which the rows of any other user stay."""


class Forgotten(Document):
    salt: str = Field(default_factory=lambda: secrets.token_hex(16))
    """The salt of new entries. Those that came from another store keep their own."""
    entries: list[Entry] = Field(default_factory=list)
    versions: dict[str, list[str]] = Field(default_factory=dict)
    """For each person, the versions that trained on them, since their rows may be gone."""

    def with_entries(self, entries: Iterable[Entry]) -> "Forgotten":
        return self.model_copy(update={"entries": list(dict.fromkeys([*self.entries, *entries]))})

    def only(self, person: str) -> "Forgotten":
        return Forgotten(salt=self.salt, entries=[e for e in self.entries if e.person == person])

    def listed(self, kind: IdKind, ids: Sequence[str]) -> list[str]:
        """Those of the ids that have an entry in any shop. It is much quicker than `covers`."""
        digests, salts = {e.digest for e in self.entries}, {e.salt for e in self.entries}
        return [each for salt in salts for each in ids if id_digest(salt, kind, each) in digests]

    def user_filter(self) -> Callable[[str], bool]:
        """A test of whether one user's id has an entry in any shop, for many single calls."""
        digests, salts = {e.digest for e in self.entries}, {e.salt for e in self.entries}
        return lambda user: any(id_digest(salt, "user", user) in digests for salt in salts)

    def covers(self, speakers: Sequence[Speaker]) -> list[bool]:
        """Whether each speaker is forgotten."""
        covered = [False] * len(speakers)
        for salt in {entry.salt for entry in self.entries}:
            found = self.covers_digested([speaker.digested(salt) for speaker in speakers])
            covered = list(map(max, covered, found))
        return covered

    def covers_digested(self, speakers: Sequence[Speaker]) -> list[bool]:
        """`covers`, for speakers whose ids are digests already."""
        by_digest: dict[str | None, list[Entry]] = defaultdict(list)
        for entry in self.entries:
            by_digest[entry.digest].append(entry)

        def is_listed(speaker: Speaker, digest: str | None) -> bool:
            return digest in by_digest and any(
                (speaker.shop is None or entry.shop in (None, speaker.shop))
                and not (entry.only_without_user and speaker.user)
                for entry in by_digest[digest]
            )

        # An export may name the user on only some of a conversation's turns.
        their_chats = {
            speaker._replace(user=None)
            for speaker in speakers
            if speaker.conversation and is_listed(speaker, speaker.user)
        }
        return [
            is_listed(each, each.user) or is_listed(each, each.conversation) or each in their_chats
            for each in speakers
        ]


def id_digest(salt: str, kind: str, given: str) -> str:
    return hashlib.sha256((digest_prefix(salt, kind) + plain_id(given)).encode()).hexdigest()[:32]


def digest_prefix(salt: str, kind: str) -> str:
    return f"{salt}\x1f{kind}\x1f"
