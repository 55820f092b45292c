"""SQL that turns a cell of any type into the text that a snapshot keeps.

Text is the one type that daily files agree on, so a change of format alone changes no value.
"""

import itertools
from collections.abc import Set
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from askahead.data import sql
from askahead.data.cell_text import DECIMAL_COMMA, THOUSANDS_COMMA, Commas
from askahead.errors import Refusal


def as_text(column: str, sql_type: str) -> str:
    if sql_type.endswith("]") or sql_type.startswith(("STRUCT", "MAP")):
        return f"to_json({column})::VARCHAR"
    if sql_type in ("FLOAT", "DOUBLE"):
        # Whole numbers become floats as soon as their column has a gap.
        return rf"regexp_replace(nullif({column}::VARCHAR, 'nan'), '\.0$', '')"
    if sql_type.endswith(("INT", "INTEGER", "BOOLEAN")):
        return f"{column}::VARCHAR"
    text = f"{column}::VARCHAR"
    trimmed = f"nullif(trim(replace({text}, '\u00a0', ' '), E' \\t\\r\\n'), '')"
    # Trimming costs four times as much as seeing that there is nothing to trim.
    is_tidy = f"{text} > '!' AND right({text}, 1) > ' ' AND NOT contains({text}, '\u00a0')"
    return f"if({is_tidy}, {text}, {trimmed})"


def as_name(text: str) -> str:
    """An id or a label that is a number: pandas saves 3 as 3.0 once its column has a gap."""
    return rf"regexp_replace({text}, '^(\d+)\.0$', '\1')"


class TidyValues(NamedTuple):
    values: list[tuple[pa.Array, NDArray[np.uint64]]]
    """For each entry, its values as a snapshot keeps them, and a hash of each."""
    commas: dict[str, Commas]
    """What a comma meant, in the features whose numbers had any."""


def tidy_values(
    db: sql.Connection,
    entries: list[tuple[str, pa.Array]],
    maybe_numbers: Set[str],
    file: str,
    continental: bool,
) -> TidyValues:
    """Trim one file's feature values, and make its numbers plain. An entry is a key and values."""
    if not entries:
        return TidyValues([], {})
    keys, values = zip(*entries, strict=True)
    lengths = list(map(len, values))
    owners = pa.array(keys).take(np.repeat(np.arange(len(keys)), lengths))
    db.register("untidy", pa.table({"key": owners, "value": pa.concat_arrays(values)}))
    texts = f"(SELECT key, {as_text('value', 'VARCHAR')} AS text FROM untidy)"
    decimal, thousands = _with_marks(db, texts, maybe_numbers, file, continental)
    plain = rf"""CASE WHEN list_contains({sql.texts(decimal)}, key)
                          THEN replace(regexp_replace(text, '[^\d,+-]', '', 'g'), ',', '.')
                      WHEN list_contains({sql.texts(thousands)}, key) THEN replace(text, ',', '')
                      ELSE text END"""
    query = f"""SELECT tidy, if(tidy IS NULL, 0::UBIGINT, hash(key || chr(31) || tidy))
                FROM (SELECT key, {plain} AS tidy FROM {texts})"""
    tidy, hashes = db.sql(query).to_arrow_table().columns
    tidy, hashes = tidy.cast(pa.string()).combine_chunks(), hashes.to_numpy()
    spans = itertools.pairwise(itertools.accumulate(lengths, initial=0))
    commas: dict[str, Commas] = dict.fromkeys(decimal, "decimal")
    commas.update(dict.fromkeys(thousands, "thousands"))
    return TidyValues([(tidy[start:stop], hashes[start:stop]) for start, stop in spans], commas)


def _with_marks(
    db: sql.Connection, texts: str, maybe_numbers: Set[str], file: str, continental: bool
) -> tuple[list[str], list[str]]:
    """The features that are written as 1.200,5 and those that are written as 1,200.5."""
    marks = "[,.]" if continental else ","
    found = db.execute(
        f"""SELECT key, bool_and(regexp_full_match(text, '{DECIMAL_COMMA}')),
                   bool_and(regexp_full_match(text, '{THOUSANDS_COMMA}')),
                   min(text) FILTER (regexp_matches(text, '{marks}'))
            FROM {texts}
            WHERE key IN (SELECT key FROM untidy WHERE regexp_matches(value, '{marks}'))
            GROUP BY key ORDER BY key"""
    ).fetchall()
    found = [each for each in found if each[0] in maybe_numbers]
    decimal = [key for key, decimal, thousands, _ in found if decimal and not thousands]
    thousands = [key for key, decimal, thousands, _ in found if thousands and not decimal]
    for key, *fits, example in found:
        if not all(fits):
            continue
        if not (continental and decimal):  # or else the file's other columns settle it
            raise Refusal(
                f"In {file}, '{example}' in column '{key}' is ambiguous: it could have decimals "
                "or thousands. Export it with commas between cells and none in numbers, or list "
                "the column under `features.categorical` if it holds no numbers."
            )
        decimal.append(key)
    return decimal, thousands
