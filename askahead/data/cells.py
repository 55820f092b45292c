"""SQL that turns a cell of any type into the text that a snapshot keeps.

Text is the one type that daily files agree on, so a change of format alone changes no value.
"""

import itertools
from collections.abc import Mapping

from askahead.data import sql
from askahead.errors import Refusal

_DECIMAL_COMMA = r"[+-]?(\d+|[1-9]\d{0,2}([. \x{202f}]\d{3})+)(,\d+)?"
_THOUSANDS_COMMA = r"[+-]?(\d+|[1-9]\d{0,2}(,\d{3})+)(\.\d+)?"


def as_text(column: str, sql_type: str) -> str:
    if sql_type.endswith("]") or sql_type.startswith(("STRUCT", "MAP")):
        return f"to_json({column})::VARCHAR"
    if sql_type in ("FLOAT", "DOUBLE"):
        # Whole numbers become floats as soon as their column has a gap.
        return rf"regexp_replace(nullif({column}::VARCHAR, 'nan'), '\.0$', '')"
    return f"nullif(trim(replace({column}::VARCHAR, '\u00a0', ' '), E' \\t\\r\\n'), '')"


def as_name(text: str) -> str:
    """An id or a label that is a number: pandas saves 3 as 3.0 once its column has a gap."""
    return rf"regexp_replace({text}, '^(\d+)\.0$', '\1')"


def plain_numbers(
    db: sql.Connection, relation: str, columns: Mapping[str, str], file: str
) -> dict[str, str]:
    """Expressions for the features, given with their text columns, that are numbers with commas."""
    if not columns:
        return {}
    commas = ", ".join(f"bool_or(contains({column}, ','))" for column in columns.values())
    has_comma = sql.one_row(db, f"SELECT {commas} FROM {relation}")
    rewritten = {}
    for name, column in itertools.compress(columns.items(), has_comma):
        text = as_text(column, "VARCHAR")
        decimal, thousands, example = sql.one_row(
            db,
            f"""SELECT bool_and(regexp_full_match({text}, '{_DECIMAL_COMMA}')),
                       bool_and(regexp_full_match({text}, '{_THOUSANDS_COMMA}')),
                       min({text}) FILTER (contains({text}, ','))
                FROM {relation}""",
        )
        if decimal and thousands:
            raise Refusal(
                f"In {file}, '{example}' in column '{name}' is ambiguous: its comma could mark "
                "decimals or thousands. Export the numbers without commas, or list the column "
                "under `features.categorical` if it holds no numbers."
            )
        if decimal:
            rewritten[name] = rf"replace(regexp_replace({text}, '[^\d,+-]', '', 'g'), ',', '.')"
        elif thousands:
            rewritten[name] = f"replace({text}, ',', '')"
    return rewritten
