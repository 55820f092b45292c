"""The routes through which a shop's staff maintain its answers, products and orders."""

from collections import Counter
from enum import StrEnum
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, Depends, HTTPException, Path, Query, Request, Response
from pydantic import Field, TypeAdapter, ValidationError

from askahead.common.csv_escaping import write_sheet
from askahead.common.timeutil import DAY, now
from askahead.data.intent_tree import UNK
from askahead.data.schema import column_key
from askahead.database.knowledge import Facts, ItemKind, Knowledge
from askahead.errors import Refusal
from askahead.protocols.queries import Body, Name, ResponseBody, Text
from askahead.serving import sheets
from askahead.serving.access import Admitted
from askahead.serving.answer_names import names_in_use
from askahead.serving.guards import describe
from askahead.serving.model import ServedModel

_DAYS_COUNTED = 30
_CSV = {"text/csv": {"schema": {"type": "string"}}}
_SENDS_CSV: dict[str, Any] = {"response_class": Response, "responses": {200: {"content": _CSV}}}
_TAKES_CSV: dict[str, Any] = {"openapi_extra": {"requestBody": {"required": True, "content": _CSV}}}

T = TypeVar("T")
NonEmptyText = Annotated[Text, Field(min_length=1)]
GivenFacts = Annotated[dict[Name, Text], Field(max_length=sheets.MAX_COLUMNS - 1)]


class Catalogue(StrEnum):
    PRODUCTS = "products"
    ORDERS = "orders"

    @property
    def kind(self) -> ItemKind:
        return "product" if self is Catalogue.PRODUCTS else "order"


class Answer(Body):
    answer: NonEmptyText
    """The text of the answer. Placeholders such as {product.price} and {order.status} are filled
    in from the shop's products and orders."""


class Item(Body):
    facts: GivenFacts
    """The facts about the product or order, by name, such as `{"price": "9.99"}`."""


class Imported(ResponseBody):
    rows: int
    """The number of rows that were imported."""


class Unanswered(ResponseBody):
    intent: str
    """An intent for which the shop has no answer."""
    turns: int
    """The number of user turns with this intent in the last 30 days."""


class OldAnswer(ResponseBody):
    name: str
    """The old or retired name that the answer is stored under."""
    intent: str | None
    """The name that the intent has now, or null if it is retired."""
    in_use: bool
    """False if the intent is retired, or has another answer that goes first."""


class Overview(ResponseBody):
    shop_id: str | None
    """The shop of the API key, or null if the caller may act for every shop."""
    intents: list[str]
    """The intents that the live model knows or a reviewer has named, without UNK."""


def _knowledge(request: Request, shop_id: Annotated[Name, Path()], caller: Admitted) -> Knowledge:
    caller.acting_for(shop_id)
    return Knowledge(request.app.state.knowledge_database, shop_id)


async def _body(request: Request) -> bytes:
    return await request.body()


Shop = Annotated[Knowledge, Depends(_knowledge)]
File = Annotated[bytes, Depends(_body)]
router = APIRouter(prefix="/v1/shops/{shop_id}", tags=["knowledge bases"])


@router.get("/answers")
def answers(shop: Shop) -> dict[str, str]:
    """List the shop's answers, by intent."""
    return shop.answers()


@router.put("/answers/{intent:path}", status_code=204)
def put_answer(shop: Shop, intent: Name, given: Answer) -> None:
    """Add or replace the shop's answer to an intent."""
    shop.put_answers({intent: given.answer})


@router.delete("/answers/{intent:path}", status_code=204)
def delete_answer(shop: Shop, intent: Name) -> None:
    if not shop.delete_answer(intent):
        raise HTTPException(404, "intent: it has no answer.")


@router.get("/answers.csv", **_SENDS_CSV)
def export_answers(shop: Shop) -> Response:
    """Download the shop's answers as CSV."""
    return _download([("intent", "answer"), *shop.answers().items()])


@router.post("/answers.csv", **_TAKES_CSV)
def import_answers(shop: Shop, file: File) -> Imported:
    """Add or replace answers from a CSV file. None is removed, and empty answers are skipped."""
    rows = _read(file, ["intent"])
    texts = {intent: cells["answer"] for intent, cells in rows.items() if "answer" in cells}
    if not texts:
        raise HTTPException(422, "body: No row has anything in a column named 'answer'.")
    shop.put_answers(_validated(texts, TypeAdapter(dict[Name, NonEmptyText])))
    return Imported(rows=len(texts))


@router.get("/{catalogue}.csv", **_SENDS_CSV)
def export_items(shop: Shop, catalogue: Catalogue) -> Response:
    """Download the shop's products or orders as CSV."""
    items = shop.items(catalogue.kind)
    names = list(dict.fromkeys(name for facts in items.values() for name in facts))
    rows = ([id_, *(facts.get(name, "") for name in names)] for id_, facts in items.items())
    return _download([[f"{catalogue.kind}_id", *names], *rows])


@router.post("/{catalogue}.csv", **_TAKES_CSV)
def import_items(shop: Shop, catalogue: Catalogue, file: File) -> Imported:
    """Add products or orders from a CSV file.

    A row replaces all the facts of its id. Other ids are left as they are.
    """
    rows = _read(file, [f"{catalogue.kind}_id", "id", "sku"])
    if not rows:
        raise HTTPException(422, "body: The file has a header but no rows.")
    shop.put_items(catalogue.kind, _validated(rows, TypeAdapter(dict[Name, GivenFacts])))
    return Imported(rows=len(rows))


@router.get("/{catalogue}")
def items(
    shop: Shop,
    catalogue: Catalogue,
    containing: Annotated[Text, Query(description="Text that the item's id must contain.")] = "",
    limit: Annotated[int, Query(ge=1, le=1_000)] = 100,
) -> dict[str, Facts]:
    """List the shop's products or orders with their facts, sorted by id."""
    return shop.items(catalogue.kind, containing, limit)


@router.put("/{catalogue}/{item_id:path}", status_code=204)
def put_item(shop: Shop, catalogue: Catalogue, item_id: Name, given: Item) -> None:
    """Add a product or an order, or replace all of its facts."""
    facts = {column_key(name): value for name, value in given.facts.items()}
    if len(facts) < len(given.facts) or {"", f"{catalogue.kind}_id"} & {*facts}:
        raise HTTPException(422, "facts: each needs a name of its own, other than the id's.")
    shop.put_items(catalogue.kind, {item_id: facts})


@router.delete("/{catalogue}/{item_id:path}", status_code=204)
def delete_item(shop: Shop, catalogue: Catalogue, item_id: Name) -> None:
    if not shop.delete_item(catalogue.kind, item_id):
        raise HTTPException(404, "item_id: the shop has none such.")


def overview_routes(model: ServedModel) -> APIRouter:
    """Build the routes that tell the staff page which intents exist and which lack an answer."""
    routes = APIRouter(prefix="/v1", tags=["knowledge bases"])

    @routes.get("/overview")
    def overview(caller: Admitted) -> Overview:
        """Show the caller's shop and the live model's intents."""
        intents = [name for name in model.intents if name != UNK]
        return Overview(shop_id=caller.shop_id, intents=intents)

    @routes.get("/shops/{shop_id}/unanswered")
    def unanswered(shop: Shop) -> list[Unanswered]:
        """List the intents asked in the last 30 days that have no answer, most frequent first."""
        counts: Counter[str] = Counter()
        for name, turns in model.log.intent_counts(
            shop.shop_id, now() - _DAYS_COUNTED * DAY
        ).items():
            # An old label may be as a user typed it.
            counts[model.intent_changes.of(model.masker.text(name)) or UNK] += turns
        answered = names_in_use(counts, shop.answers(), model)
        names = sorted(counts.keys() - {UNK, *answered}, key=lambda name: (-counts[name], name))
        return [Unanswered(intent=name, turns=counts[name]) for name in names]

    @routes.get("/shops/{shop_id}/old_answers")
    def old_answers(shop: Shop) -> list[OldAnswer]:
        """List the answers that are stored under an intent's old name, or a retired one's."""
        written, changes = shop.answers(), model.intent_changes
        intents = {*model.intents, *changes.renamed.values()} - {UNK}
        in_use = names_in_use(sorted(intents), written, model)
        serves = {name: intent for intent, name in in_use.items() if name != intent}
        return [
            OldAnswer(name=name, intent=serves.get(name, changes.of(name)), in_use=name in serves)
            for name in written
            if name in serves or name in changes.mapping
        ]

    return routes


def _read(file: bytes, id_names: list[str]) -> dict[str, Facts]:
    try:
        return sheets.read_sheet(file, id_names)
    except Refusal as error:
        raise HTTPException(422, f"body: {error}") from error


def _validated(rows: T, kind: TypeAdapter[T]) -> T:
    try:
        return kind.validate_python(rows)
    except ValidationError as error:
        raise HTTPException(422, f"body: In the row for {describe(error.errors())}") from error


def _download(rows: list[Any]) -> Response:
    headers = {"Content-Disposition": "attachment"}
    return Response(write_sheet(rows), media_type="text/csv", headers=headers)
