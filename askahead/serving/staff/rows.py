"""The routes that list, save and delete a shop's answers, products and orders, one at a time."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, Depends, Header, HTTPException, Query, Response
from pydantic import AfterValidator, Field
from pydantic_core import to_json

from askahead.data.facts import Facts, Kind, fact_key
from askahead.database.knowledge import Knowledge
from askahead.database.shop_table import ANSWER, Change
from askahead.errors import Refusal
from askahead.protocols.queries import Body, Name, ResponseBody, Text
from askahead.serving.answers import unknown_blanks
from askahead.serving.staff.import_report import filled_headings
from askahead.serving.staff.merging import MAX_FACTS, widened
from askahead.serving.staff.shop import PREFIX, Catalogue, Shop, Table

_MAX_HEADER_BYTES = 2_000  # proxies refuse a reply with long headers


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("it is empty, or only spaces. Write an answer, or delete it.")
    return text


GivenFacts = Annotated[dict[Name, Text], Field(max_length=MAX_FACTS)]
Limit = Annotated[int, Query(ge=1, le=1_000)]
Offset = Annotated[int, Query(ge=0, lt=2**31)]
Search = Annotated[
    Text, Query(max_length=200, description="Words that must each be in the id or in some fact.")
]


class Answer(Body):
    answer: Annotated[Text, Field(min_length=1), AfterValidator(_not_blank)]
    """The text of the answer. Blanks such as {product.price} and {order.status} are filled in from
    the shop's products and orders."""
    notes: GivenFacts | None = None
    """The other columns of the answer's row, which no customer sees. null keeps them."""


class Item(Body):
    facts: GivenFacts
    """The facts about the product or order, by heading, such as `{"Price (EUR)": "9.99"}`."""


class Row(ResponseBody):
    id: str
    version: str
    """Send it as `If-Match` to save or delete the row only if nobody has changed it since."""
    facts: Facts
    """The row's cells, by heading. An answer's text is one of them."""
    unknown_blanks: list[str]
    """An answer's blanks that no fact of the shop fills."""


class Page(ResponseBody):
    total: int
    """The number of rows that match, on all pages."""
    id_heading: str
    headings: list[str]
    rows: list[Row]


@dataclass
class Precondition:
    """What the sender believes a row to be, so that no work is overwritten unseen."""

    if_match: Annotated[str | None, Header(description="The row's `version` as last seen.")] = None
    if_none_match: Annotated[str | None, Header(description="`*`, if the id must be new.")] = None

    def check(self, row_id: str, facts: Facts | None) -> None:
        if self.if_none_match == "*" and facts is not None:
            raise HTTPException(412, f"If-None-Match: '{row_id}' already exists.")
        if self.if_match is None:
            return
        if facts is None:
            raise HTTPException(412, f"If-Match: '{row_id}' has been deleted.")
        if self.if_match.strip('"') not in ("*", _version(facts)):
            raise HTTPException(412, f"If-Match: '{row_id}' has been changed since it was read.")


Expected = Annotated[Precondition, Depends()]
router = APIRouter(prefix=PREFIX)


@router.get("/answers")
def answers(shop: Shop) -> dict[str, str]:
    """List the shop's answers, by intent."""
    return shop.answers()


@router.put("/answers/{intent:path}", status_code=204)
def put_answer(
    shop: Shop, intent: Name, given: Answer, expected: Expected, response: Response
) -> None:
    """Add or replace the shop's answer to an intent.

    If no fact fills some of its blanks, the header `Unknown-Blanks` lists them, percent-encoded.
    """
    notes, blanks = _by_key(given.notes or {}), unknown_blanks(given.answer, filled_headings(shop))

    def edit(old: Facts) -> Facts:
        return (old if given.notes is None else notes) | {ANSWER: given.answer}

    _save(shop, "answer", intent, [ANSWER, *(given.notes or ())], edit, expected)
    if blanks:
        listed = ", ".join(quote(blank, safe=" ()") for blank in blanks)
        response.headers["Unknown-Blanks"] = listed[:_MAX_HEADER_BYTES].strip()


@router.delete("/answers/{intent:path}", status_code=204)
def delete_answer(shop: Shop, intent: Name, expected: Expected) -> None:
    """Delete the shop's answer to an intent."""
    _delete(shop, "answer", intent, expected, "intent: it has no answer.")


@router.get("/tables/{table}")
def page(
    shop: Shop,
    table: Table,
    search: Search = "",
    offset: Offset = 0,
    limit: Limit = 20,
    row_id: Annotated[Name | None, Query(alias="id", description="Only this row.")] = None,
) -> Page:
    """List a page of the shop's answers, products or orders, sorted by id."""
    with shop.table(table.kind) as rows:
        found = rows.rows([row_id]) if row_id else rows.find(search, offset=offset, limit=limit)
        total, columns = len(found) if row_id else rows.count(search), rows.columns()
    headings = filled_headings(shop) if table is Table.ANSWERS else None
    return Page(
        total=total,
        id_heading=columns.id_heading,
        headings=[*columns.headings.values()],
        rows=[
            Row(
                id=id_,
                version=_version(facts),
                facts=columns.spelt(facts),
                unknown_blanks=unknown_blanks(facts[ANSWER], headings) if headings else [],
            )
            for id_, facts in found.items()
        ],
    )


@router.get("/{catalogue}")
def items(
    shop: Shop,
    catalogue: Catalogue,
    search: Search = "",
    containing: Annotated[Text, Query(description="Text that the item's id must contain.")] = "",
    offset: Offset = 0,
    limit: Limit = 100,
) -> dict[str, Facts]:
    """List the shop's products or orders with their facts, sorted by id."""
    with shop.table(catalogue.kind) as table:
        found, columns = table.find(search, containing, offset, limit), table.columns()
    return {item_id: columns.spelt(facts) for item_id, facts in found.items()}


@router.put("/{catalogue}/{item_id:path}", status_code=204)
def put_item(
    shop: Shop, catalogue: Catalogue, item_id: Name, given: Item, expected: Expected
) -> None:
    """Add a product or an order, or replace all of its facts."""
    facts = _by_key(given.facts)
    _save(shop, catalogue.kind, item_id, [*given.facts], lambda _: facts, expected)


@router.delete("/{catalogue}/{item_id:path}", status_code=204)
def delete_item(shop: Shop, catalogue: Catalogue, item_id: Name, expected: Expected) -> None:
    """Delete a product or an order."""
    _delete(shop, catalogue.kind, item_id, expected, "item_id: the shop has none such.")


def _version(facts: Facts) -> str:
    return hashlib.sha256(to_json(sorted(facts.items()))).hexdigest()[:20]


def _by_key(given: Facts) -> Facts:
    facts = {fact_key(heading): text for heading, text in given.items()}
    if len(facts) < len(given) or "" in facts:
        raise HTTPException(422, "facts: each needs a name of its own.")
    return facts


def _save(
    shop: Knowledge,
    kind: Kind,
    row_id: str,
    headings: list[str],
    edit: Callable[[Facts], Facts],
    expected: Precondition,
) -> None:
    with shop.table(kind, writing=True) as table:
        columns, before = table.lock(), table.rows([row_id]).get(row_id)
        expected.check(row_id, before)
        after = edit(before or {})
        if after.pop(columns.id_key, row_id) != row_id:
            raise HTTPException(422, f"facts: '{columns.id_heading}' is the name of the id.")
        try:
            columns = widened(columns, (h for h in headings if fact_key(h) != columns.id_key))
        except Refusal as error:
            raise HTTPException(422, f"facts: {error}") from error
        table.put({row_id: Change(before, after)}, columns)


def _delete(shop: Knowledge, kind: Kind, row_id: str, expected: Precondition, absent: str) -> None:
    with shop.table(kind, writing=True) as table:
        columns, before = table.lock(), table.rows([row_id]).get(row_id)
        if before is None:
            raise HTTPException(404, absent)
        expected.check(row_id, before)
        table.put({row_id: Change(before, None)}, columns)
