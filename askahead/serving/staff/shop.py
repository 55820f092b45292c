"""What the staff's routes share: the shop that a request is for, and the names of its tables."""

from enum import StrEnum
from typing import Annotated, cast

from fastapi import Depends, Path, Request

from askahead.data.facts import ItemKind, Kind
from askahead.database.knowledge import Knowledge
from askahead.protocols.queries import Name
from askahead.serving.access import Admitted
from askahead.serving.model import ServedModel

PREFIX = "/v1/shops/{shop_id}"


class Table(StrEnum):
    ANSWERS = "answers"
    PRODUCTS = "products"
    ORDERS = "orders"

    @property
    def kind(self) -> Kind:
        return cast(Kind, self.removesuffix("s"))


class Catalogue(StrEnum):
    PRODUCTS = "products"
    ORDERS = "orders"

    @property
    def kind(self) -> ItemKind:
        return cast(ItemKind, Table(self).kind)


async def _chat_model(request: Request) -> ServedModel:
    return request.app.state.chat_model


ChatModel = Annotated[ServedModel, Depends(_chat_model)]


async def _knowledge(
    shop_id: Annotated[Name, Path()], caller: Admitted, model: ChatModel
) -> Knowledge:
    caller.acting_for(shop_id)
    return Knowledge(model.log.database, shop_id)


Shop = Annotated[Knowledge, Depends(_knowledge)]
