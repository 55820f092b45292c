"""sambertcmd's files: no header, and on each row a query with its context."""

import csv
import io
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from askahead.common.csv_escaping import guarded
from askahead.data.intent_tree import UNK
from askahead.errors import Refusal, did_you_mean
from askahead.files.quoting import quotes_are_text
from askahead.storage.folder import replacing
from askahead.tasks.interpret.inputs.conversations import Conversation, Turn

MAX_CELL_CHARACTERS = 2_000_000

Row = dict[str, str]

_HEADER_WITHIN_LINES = 50
_SEPARATORS = "\t,;|"
_MARKER = re.compile(r"(\[QUE\]|\[ANS\])")
_BETWEEN_TURNS = re.compile(r"\[SEP\]|\|\|\||[\r\n]+")
_NUMBERS = re.compile(r"-?\d+(\.\d+)?(e-?\d+)?(,-?\d+(\.\d+)?(e-?\d+)?)*")  # such as logits


@dataclass(frozen=True)
class Columns:
    names: list[str]
    query: str
    context: str | None
    label: str | None

    @classmethod
    def parse(cls, schema: str, query: str, context: str | None, label: str | None) -> Self:
        """`schema` is like `context:str:1,query:str:1`. Columns with those names need no flag."""
        names = [column.partition(":")[0].strip() for column in schema.split(",")]
        if not all(names) or len({*names}) < len(names):
            raise Refusal("Name each column once in --inputSchema, as in query:str:1,label:str:1.")
        flags = {"--querySequence": query, "--contextSequence": context, "--labelName": label}
        for flag, name in flags.items():
            if name is not None and name not in names:
                raise Refusal(
                    f"{flag} '{name}' is not in --inputSchema. {did_you_mean(name, names)}"
                )
        context = context or ("context" if "context" in names else None)
        return cls(names, query, context, label or ("label" if "label" in names else None))

    def conversation(self, row: Row) -> Conversation:
        label = row[self.label].strip() if self.label else ""
        query = Turn(row[self.query].strip(), True, UNK if label.upper() == UNK else label or None)
        return [*context_turns(row[self.context] if self.context else ""), query]


def context_turns(context: str) -> list[Turn]:
    """Marked with [QUE] and [ANS]; or else taking turns, with the agent's last."""
    unmarked, *marked = _MARKER.split(context)
    texts = [text.strip() for text in _BETWEEN_TURNS.split(unmarked) if text.strip()]
    return [
        *(Turn(text, by_user=(len(texts) - at) % 2 == 0) for at, text in enumerate(texts)),
        *(
            Turn(text.strip(), mark == "[QUE]")
            for mark, text in zip(marked[::2], marked[1::2], strict=True)
        ),
    ]


def read_rows(path: Path, names: list[str]) -> tuple[list[Row], str]:
    """The rows, and the separator: the one that gives every row the schema's columns."""
    csv.field_size_limit(MAX_CELL_CHARACTERS)
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise Refusal(f"{path} cannot be read: {error.strerror}. Check --input.") from error
    except UnicodeDecodeError as error:
        raise Refusal(f"{path} is not UTF-8 text. Save it as CSV or TSV in UTF-8.") from error
    lines, failures = io.StringIO(text).readlines(), []
    for separator in _SEPARATORS:
        order, below = _below_header(lines, separator, names)
        rows, failure = _split(lines, below, separator, len(names))
        if failure:
            failures.append((len(rows), failure))
            continue
        if not rows:
            raise Refusal(f"{path} has no rows. Check --input.")
        return [dict(zip(order, row, strict=True)) for row in rows], separator
    _, (_, problem) = max(failures)
    raise Refusal(
        f"In {path}, {problem}, and --inputSchema names {len(names)} columns. Mend the row or the "
        "schema, and quote any cell that holds the separator."
    )


def _below_header(lines: list[str], separator: str, names: list[str]) -> tuple[list[str], int]:
    """The columns' order and the first line of rows. A header is optional, and may have a title."""
    by_key = {name.lower(): name for name in names}
    for number, line in enumerate(lines[:_HEADER_WITHIN_LINES], start=1):
        keys = [
            cell.strip().strip('"').lower()
            for cell in line.rstrip(f"{separator} \n").split(separator)
        ]
        if sorted(keys) == sorted(by_key) and (names[1:] or number == 1):
            return [by_key[key] for key in keys], number
    return names, 0


def _split(
    lines: list[str], start: int, separator: str, width: int
) -> tuple[list[list[str]], tuple[int, str] | None]:
    """The rows up to the first that does not fit, and that row's width and problem."""
    lines = lines[start:]
    literal = separator == "\t" and quotes_are_text(lines, width)
    reader = csv.reader(
        lines,
        delimiter=separator,
        quoting=csv.QUOTE_NONE if literal else csv.QUOTE_MINIMAL,
        strict=True,
    )
    rows: list[list[str]] = []
    try:
        for row in reader:
            cells = row or [""]  # in a lone column, a blank line is an empty query
            if len(cells) >= width and not any(cells[width:]):
                rows.append(cells[:width])
            elif any(map(str.strip, row)):
                return rows, (len(row), f"line {start + reader.line_num:,} has {len(row)} cells")
    except csv.Error as error:
        return rows, (0, f"line {start + reader.line_num:,} cannot be read ({error})")
    return rows, None


def write_rows(path: Path, rows: Iterable[list[str]], separator: str) -> None:
    """A line for each row, whatever its cells hold."""
    try:
        with replacing(path.absolute()) as scratch, scratch.open("w", encoding="utf-8") as file:
            writer = csv.writer(file, delimiter=separator, lineterminator="\n")
            for row in rows:
                cells = (" ".join(cell.splitlines()) for cell in row)
                writer.writerow(
                    cell if _NUMBERS.fullmatch(cell) else guarded(cell) for cell in cells
                )
    except OSError as error:
        raise Refusal(f"{path} cannot be written: {error.strerror}. Check --output.") from error
