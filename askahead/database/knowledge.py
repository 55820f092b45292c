"""A shop's knowledge bases: its answers, products and orders."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import sqlalchemy as sa

from askahead.data.facts import Facts, ItemKind, Kind
from askahead.database.connection import Database
from askahead.database.shop_table import Columns, ShopTable
from askahead.database.tables import answers


@dataclass(frozen=True)
class Knowledge:
    """The knowledge bases of one shop. Every query is restricted to that shop."""

    database: Database
    shop_id: str

    def answers(self, intents: Collection[str] | None = None) -> dict[str, str]:
        """The answer text for each intent, optionally only for the given intents."""
        query = sa.select(answers.c.intent, answers.c.text).where(answers.c.shop_id == self.shop_id)
        if intents is not None:
            query = query.where(answers.c.intent.in_(intents))
        return dict(sorted((row.intent, row.text) for row in self.database.rows(query)))

    def item(self, kind: ItemKind, item_id: str | None) -> Facts | None:
        """The facts of a product or an order, by the keys of their headings."""
        return self.facts_of(kind, [item_id]).get(item_id) if item_id else None

    def facts_of(self, kind: ItemKind, ids: Collection[str]) -> dict[str, Facts]:
        """The facts of those of these items that exist. The id is one, under its own heading."""
        with self.table(kind) as table:
            found, id_key = table.rows(ids), table.columns().id_key
        return {item_id: {id_key: item_id} | facts for item_id, facts in found.items()}

    def columns(self, kind: Kind) -> Columns:
        with self.table(kind) as table:
            return table.columns()

    @contextmanager
    def table(self, kind: Kind, *, writing: bool = False) -> Iterator[ShopTable]:
        """Open the shop's answers, products or orders in one transaction."""
        with self.database.transaction(flushed=writing) as connection:
            yield ShopTable(self.database, connection, self.shop_id, kind)
