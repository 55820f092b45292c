"""Guesses the role of each of a user's columns, from its name or else from its values."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from askahead.data.schema import TableSchema
from askahead.starter.sampling import Column, Sample
from askahead.tasks.interpret.inputs.turns import AGENT_ROLES, USER_ROLES

_PEOPLE = ("user", "customer", "client", "caller", "member", "account", "visitor", "household")
_NAMES = {
    "user_id": ("uid", *_PEOPLE, *(f"{who}_{tag}" for who in _PEOPLE for tag in ("id", "no"))),
    "timestamp": ("time", "date", "datetime", "ts", "created", "created_at", "opened_at"),
    "intent": ("label", "category", "class", "topic", "reason", "target", "intent_name"),
    "event": ("event_name", "event_type", "action", "activity", "page"),
    "request_id": ("ticket_id",),
    "text": ("utterance", "query", "message", "sentence", "question", "content", "body"),
    "conversation_id": ("conversation", "dialogue_id", "dialog_id", "chat_id", "session_id"),
    "turn": ("turn_id", "turn_index", "turn_number"),
    "role": ("speaker", "sender"),
    "shop_id": ("shop", "store_id"),
}
_TABLES = {  # each table's required and optional columns
    "requests": (("timestamp", "intent", "user_id"), ("request_id",)),
    "events": (("timestamp", "user_id", "event"), ()),
    "turns": (("text", "intent"), ("timestamp", "conversation_id", "turn", "role", "shop_id")),
}
_CONTENTS: dict[str, tuple[str, Callable[[Column], bool]]] = {
    "timestamp": ("the only column of times", lambda column: column.holds_times),
    "text": ("the only column of sentences", lambda column: column.holds_prose),
}
_MIN_VALUES_TO_JUDGE = 20
_EVERY_NAME = tuple(dict.fromkeys(n for ours, more in _NAMES.items() for n in (ours, *more)))
LIKELY = TableSchema("table", (), _EVERY_NAME)


@dataclass(frozen=True)
class Guess:
    theirs: str | None
    """The user's name for the column, or None if no single column fits."""
    why: str
    rivals: list[str]
    """The columns to choose from, if no single column fits."""


@dataclass(frozen=True)
class GuessedTable:
    name: str
    sample: Sample
    guesses: dict[str, Guess]
    """The guess for each built-in column, by that column's name."""

    @property
    def others(self) -> list[Column]:
        taken = {guess.theirs for guess in self.guesses.values()}
        return [column for column in self.sample.columns if column.name not in taken]


def guess_tables(location: str, samples: list[Sample]) -> list[GuessedTable]:
    """Guess the tables at a location. It is one table unless it holds both requests and events."""
    tables = list(map(_guess_table, samples))
    if {table.name for table in tables} == {"requests", "events"}:
        return tables
    return [replace(tables[-1], sample=replace(samples[-1], location=location))]


def _guess_table(sample: Sample) -> GuessedTable:
    name = _kind_of(sample)
    required, optional = _TABLES[name]
    left, guesses = list(sample.columns), {}
    for ours in (*required, *optional):
        guess = _guess(ours, left)
        if guess.theirs or ours in required:
            guesses[ours] = guess
            left = [column for column in left if column.name != guess.theirs]
    for ours, guess in guesses.items():
        is_last = len(left) == 1 and len(sample.columns) == len(required)
        if not guess.theirs and is_last and _fits(ours, left[0]):
            guesses[ours] = Guess(left.pop().name, "the only column left", [])
        elif not guess.theirs:
            guesses[ours] = replace(guess, rivals=guess.rivals or [each.name for each in left])
    return GuessedTable(name, sample, guesses)


def _kind_of(sample: Sample) -> str:
    columns, file = sample.columns, sample.location.rpartition("/")[2].lower()

    def has(ours: str) -> bool:
        return bool(_named(ours, columns))

    is_a_log = has("user_id") and bool(_guess("timestamp", columns).theirs)
    if any(c.holds_prose or not is_a_log or c.key == "text" for c in _named("text", columns)):
        return "turns"
    if not is_a_log and any(column.holds_prose for column in columns):
        return "turns"
    is_events = any(c.key == "event" for c in columns) and all(c.key != "intent" for c in columns)
    is_events |= has("event") and ("event" in file or not has("intent"))
    return "events" if is_events else "requests"


def _named(ours: str, columns: list[Column]) -> list[Column]:
    names = {name.replace("_", "") for name in _NAMES[ours]}
    exact = [column for column in columns if column.compact_key == ours.replace("_", "")]
    return exact or [column for column in columns if column.compact_key in names]


def _guess(ours: str, columns: list[Column]) -> Guess:
    found, why = [each for each in _named(ours, columns) if _fits(ours, each)], "by its name"
    if ours in _CONTENTS:
        reason, shows = _CONTENTS[ours]
        if len(found) > 1:
            found = list(filter(shows, found)) or found
        elif not found:
            found, why = list(filter(shows, columns)), reason
    names = [column.name for column in found]
    return Guess(names[0], why, []) if len(found) == 1 else Guess(None, "", names)


def _fits(ours: str, column: Column) -> bool:
    """Whether a column's values suit the role. An exact name always does; a run will check it."""
    values = column.values
    fits = {
        "timestamp": column.holds_times,
        "intent": column.distinct_fraction < 1 or len(values) < _MIN_VALUES_TO_JUDGE,
        "request_id": column.distinct_fraction == 1,
        "role": {each.lower() for each in values} <= {*USER_ROLES, *AGENT_ROLES},
        "turn": all(map(str.isdigit, values)),
    }
    return column.key == ours or fits.get(ours, True)
