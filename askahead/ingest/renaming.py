"""Gives the labels of a table the names that their intents have now."""

import secrets
from collections.abc import Mapping

import pyarrow as pa

from askahead.data import sql

_MET = "changed_names_met"


def renamed(db: sql.Connection, view: str, names: Mapping[str, str | None]) -> str:
    """A view in which each label that is among `names` is replaced. None leaves it unlabelled."""
    if not names:
        return view
    new_view, texts = f"renamed_{secrets.token_hex(4)}", pa.string()
    pairs = {"old_name": pa.array(names, texts), "new_name": pa.array(names.values(), texts)}
    db.register(f"{new_view}_pairs", pa.table(pairs))
    db.execute(
        f"""CREATE VIEW {new_view} AS
                SELECT rows.* REPLACE (if(old_name IS NULL, intent, new_name) AS intent)
                FROM {view} AS rows LEFT JOIN {new_view}_pairs ON intent = old_name;
            CREATE TEMP TABLE IF NOT EXISTS {_MET} (name VARCHAR);
            INSERT INTO {_MET}
                SELECT old_name FROM {new_view}_pairs SEMI JOIN {view} ON intent = old_name"""
    )
    return new_view


def names_met(db: sql.Connection) -> list[str]:
    """The labels that `renamed` has replaced in any table. It must have been given some names."""
    return [
        name for (name,) in db.execute(f"SELECT DISTINCT name FROM {_MET} ORDER BY 1").fetchall()
    ]
