"""What a table must hold, and how a file's header maps onto it."""

import re
from collections import Counter
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, Self

from askahead.errors import Refusal, some_of

Kind = Literal["auto", "categorical", "numeric", "multi_valued"]

MAX_COLUMNS = 5_000
FEATURE_PREFIX = "feature:"  # keeps users' column names apart from ours

_ROW_INDEX = re.compile(r"|unnamed:_\d+|index_level_\d+")  # what pandas calls a saved index


def column_key(name: str) -> str:
    """A column's identity, whatever its letter case, spacing or hyphens."""
    return re.sub(r"[\s_-]+", "_", name.casefold()).strip("_")


class CellCheck(NamedTuple):
    is_bad: str
    """SQL that is true for a cell that cannot be used."""
    remedy: str


@dataclass(frozen=True)
class RowRules:
    """What a table needs beyond the shared reading, as SQL over its columns."""

    normalized: Mapping[str, str] = field(default_factory=dict)
    """The one spelling of a column whose values users write in several ways."""
    checks: Mapping[str, CellCheck] = field(default_factory=dict)
    """By column. They see the normalized values."""
    derived: Mapping[str, str] = field(default_factory=dict)
    """Columns that the snapshot adds, or gives another type."""
    tie_break: str = "hash(row_order)"
    """The order of rows with the same time. By default they are shuffled, or else the holdout of
    a sorted export with bare dates would be lopsided."""


@dataclass(frozen=True)
class TableSchema:
    name: str
    required: tuple[str, ...]
    optional: tuple[str, ...] = ()
    identity: tuple[str, ...] = ()
    """The columns that identify a row, where they are filled in."""
    has_features: bool = False
    """Whether every other column is a feature. If not, other columns are left unread."""
    only_features: frozenset[str] = frozenset()
    """Columns to read as features all the same."""
    ignored: frozenset[str] = frozenset()
    kinds: Mapping[str, Kind] = field(default_factory=dict)
    """The features whose kind the spec declares."""
    renamed: Mapping[str, str] = field(default_factory=dict)
    """The spec's `columns`."""
    synonyms: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Other names that a column commonly has. One is taken where no second rivals it."""
    rules: RowRules = field(default_factory=RowRules)
    not_leaks: frozenset[str] = frozenset()
    """The features that are allowed to predict the label almost perfectly."""
    as_sent: bool = False
    """Whether the server logged the rows. Nothing that a client sent may stop a night."""

    @property
    def columns(self) -> tuple[str, ...]:
        return self.required + self.optional

    @property
    def has_text(self) -> bool:
        """Whether the table holds what users typed, which may be empty or full of quotes."""
        return "text" in self.columns

    @property
    def may_be_undated(self) -> bool:
        return "timestamp" not in self.required

    @property
    def text_and_intent(self) -> list[str]:
        """The header of turns that come without one."""
        return [self.spellings(column)[0] for column in ("text", "intent")]

    def kind(self, feature: str) -> Kind:
        return self.kinds.get(feature, "auto")

    def without_requiring(self, *columns: str) -> Self:
        required = tuple(column for column in self.required if column not in columns)
        optional = tuple(column for column in self.columns if column not in required)
        return replace(self, required=required, optional=optional)

    def spellings(self, column: str) -> list[str]:
        """The names that one of our columns may have in a file, the preferred one first."""
        theirs = self.renamed.get(f"{self.name}.{column}", self.renamed.get(column))
        if theirs is None:
            return [column]
        # Tables may differ in what they call a user or a time, but a label is never guessed.
        return [theirs] if column == "intent" else [theirs, column]

    def count_known(self, header: Sequence[str]) -> int:
        """How many of our columns a would-be header names."""
        keys = {column_key(name) for name in header}
        return sum(self._find(column, keys) is not None for column in self.columns)

    def match(self, header: Sequence[str], file: str) -> dict[str, int]:
        """The position in `header` of each column to be read, under its name in a snapshot."""
        positions = self._positions(header, file)
        matched = {
            FEATURE_PREFIX + key: positions[key] for key in self.only_features & {*positions}
        }
        for column in self.columns:
            if key := self._find(column, positions):
                matched[column] = positions.pop(key)
            elif column in self.required:
                add = (
                    "Add it"
                    if self.count_known(header)
                    else "Add a first line that names the columns"
                )
                raise Refusal(
                    f"{file} has no column '{self.spellings(column)[0]}'; it has "
                    f"{some_of((name[:40] for name in header), 12)}. {add}, or give its name in "
                    f"the spec: `columns: {{{column}: YOUR_COLUMN}}`."
                )
        if self.has_features:
            for key, position in positions.items():
                if key not in self.ignored:
                    matched[FEATURE_PREFIX + key] = position
        return matched

    def _find(self, column: str, keys: Container[str]) -> str | None:
        spellings = self.spellings(column)
        if present := [key for key in map(column_key, spellings) if key in keys]:
            return present[0]
        synonyms = [key for key in self.synonyms.get(column, ()) if key in keys]
        return synonyms[0] if len(synonyms) == 1 and spellings == [column] else None

    def _positions(self, header: Sequence[str], file: str) -> dict[str, int]:
        named = [(column_key(name), position) for position, name in enumerate(header)]
        named = [(key, position) for key, position in named if not _ROW_INDEX.fullmatch(key)]
        for key, count in Counter(key for key, _ in named).items():
            if count > 1 and key not in self.ignored:
                raise Refusal(f"{file} has {count} columns named '{key}'. Rename all but one.")
        return dict(named)


class Source(NamedTuple):
    schema: TableSchema
    locations: Sequence[str]

    @property
    def name(self) -> str:
        return some_of(self.locations)
