"""A shop's knowledge bases: its answers, products and orders."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Literal

import sqlalchemy as sa

from askahead.database.connection import Database
from askahead.database.tables import answers, items

ItemKind = Literal["product", "order"]
Facts = dict[str, str]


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

    def put_answers(self, texts: Mapping[str, str]) -> None:
        rows = [{"shop_id": self.shop_id, "intent": i, "text": text} for i, text in texts.items()]
        self.database.upsert(answers, rows)

    def delete_answer(self, intent: str) -> bool:
        """Delete an intent's answer, and return whether there was one."""
        return self._delete(answers, answers.c.intent == intent)

    def items(
        self, kind: ItemKind, containing: str = "", limit: int | None = None
    ) -> dict[str, Facts]:
        """The facts of the products or orders whose id contains the given text, by id."""
        query = self._items(kind).where(items.c.item_id.icontains(containing, autoescape=True))
        rows = self.database.rows(query.order_by(items.c.item_id).limit(limit))
        return {row.item_id: row.facts for row in rows}

    def item(self, kind: ItemKind, item_id: str | None) -> Facts | None:
        rows = (
            self.database.rows(self._items(kind).where(items.c.item_id == item_id))
            if item_id
            else []
        )
        return rows[0].facts if rows else None

    def put_items(self, kind: ItemKind, facts: Mapping[str, Facts]) -> None:
        shared = {"shop_id": self.shop_id, "kind": kind}
        self.database.upsert(items, [shared | {"item_id": i, "facts": f} for i, f in facts.items()])

    def delete_item(self, kind: ItemKind, item_id: str) -> bool:
        """Delete a product or an order, and return whether it existed."""
        return self._delete(items, (items.c.kind == kind) & (items.c.item_id == item_id))

    def _items(self, kind: ItemKind) -> sa.Select[str, Facts]:
        in_shop = (items.c.shop_id == self.shop_id) & (items.c.kind == kind)
        return sa.select(items.c.item_id, items.c.facts).where(in_shop)

    def _delete(self, table: sa.Table, condition: sa.ColumnElement[bool]) -> bool:
        with self.database.transaction() as connection:
            removal = table.delete().where(table.c.shop_id == self.shop_id, condition)
            return bool(connection.execute(removal).rowcount)
