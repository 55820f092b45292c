"""The first rows of a table whose columns are not known yet."""

import re
from dataclasses import dataclass
from pathlib import Path

from askahead.data import cells, sql, timestamps
from askahead.data.formats import explained, open_file
from askahead.data.schema import TableSchema, column_key
from askahead.data.sources import FORMATS, RASA_FORMATS, find_files
from askahead.errors import Refusal

_ROWS = 5_000
_PROSE_WORDS = 3
_UNSPACED = re.compile("[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]")


@dataclass(frozen=True)
class Column:
    name: str
    values: list[str]
    """Those that are not empty."""
    holds_times: bool

    @property
    def key(self) -> str:
        return column_key(self.name)

    @property
    def squeezed(self) -> str:
        """The same for `Customer ID`, `customerId` and `customer_id`."""
        return self.key.replace("_", "")

    @property
    def variety(self) -> float:
        return len(set(self.values)) / max(1, len(self.values))

    @property
    def holds_prose(self) -> bool:
        words = sum(len(text.split()) + len(_UNSPACED.findall(text)) / 2 for text in self.values)
        is_wordy = words >= _PROSE_WORDS * len(self.values)
        return is_wordy and self.variety > 0.3 and not self.holds_times


@dataclass(frozen=True)
class Sample:
    location: str
    columns: list[Column]


def sample_of(db: sql.Connection, location: str, likely: TableSchema, scratch: Path) -> Sample:
    """Of the newest file that has rows. `likely` helps to tell a header from a title."""
    for file in reversed(find_files(location, (FORMATS | RASA_FORMATS).keys(), scratch)):
        with explained(file):
            if not (opened := open_file(db, file, likely, scratch)):
                continue
            types = [row[1] for row in db.execute(f"DESCRIBE FROM {opened.relation}").fetchall()]
            texts = ", ".join(cells.as_text(f"c{at}", kind) for at, kind in enumerate(types))
            rows = db.execute(f"SELECT {texts} FROM {opened.relation} LIMIT {_ROWS}").fetchall()
        if rows:
            values = [list(filter(None, column)) for column in zip(*rows, strict=True)]
            columns = [
                Column(name.strip(), each, _are_times(db, each))
                for name, each in zip(opened.header, values, strict=True)
                if column_key(name)
            ]
            return Sample(location, columns)
    raise Refusal(f"{location} has no rows. Give a file with a header and some rows.")


def _are_times(db: sql.Connection, values: list[str]) -> bool:
    if not values or not all(re.search(r"\d{4}|\d[/.-]\d", each) for each in values[:20]):
        return False
    rows = f"(SELECT unnest([{', '.join(map(sql.literal, values[:20]))}]) AS time_text)"
    either = [
        timestamps.parse_expression(db, rows, order) for order in ("day_first", "month_first")
    ]
    plausible = f"year(coalesce({', '.join(either)})) BETWEEN 1990 AND 2100"
    return sql.one_row(db, f"SELECT bool_and(coalesce({plausible}, false)) FROM {rows}")[0]
