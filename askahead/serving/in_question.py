"""Which product and order a conversation is about, and whose facts each answer gets."""

from collections.abc import Callable
from typing import NamedTuple, Self

from askahead.common.names import plain_id
from askahead.data.facts import Facts, ItemKind
from askahead.serving.answers import Blank, Filled, blanks_in, fill, keyed


class About(NamedTuple):
    """The ids that a conversation has named."""

    order: str | None = None
    product: str | None = None
    """The product that was last named, unless the order has been named again since."""
    ordered: str | None = None
    """The product that came with the order's first mention, for an order that names none."""

    def after(self, product_id: str | None, order_id: str | None) -> Self:
        if not order_id:
            return self._replace(product=product_id or self.product)
        ordered = self.ordered if order_id == self.order else product_id
        return type(self)(order_id, product_id, ordered)

    def as_logged(self) -> dict[str, str]:
        return {name: id_ for name, id_ in self._asdict().items() if id_}


class ItemsInQuestion:
    """The facts that a user may be told. To them, another user's order does not exist."""

    def __init__(
        self, about: About, user_id: str | None, look_up: Callable[[ItemKind, str], Facts | None]
    ) -> None:
        def facts(kind: ItemKind, item_id: str | None) -> Facts:
            found = look_up(kind, item_id) if item_id else None
            return keyed(kind, item_id, found) if item_id and found is not None else {}

        order = facts("order", about.order)
        if user_id and plain_id(order.get("user_id", user_id)) != plain_id(user_id):
            order = {}
        ordered_id = order.get("product_id", about.ordered) if order else None
        product_id = about.product or ordered_id
        self._order, self._ordered = order, facts("product", ordered_id)
        self._is_ordered = product_id == ordered_id
        self._product = self._ordered if self._is_ordered else facts("product", product_id)
        named = {"product": (product_id, self._product), "order": (about.order, order)}
        self.not_found = {kind: id_ for kind, (id_, found) in named.items() if id_ and not found}

    def fill(self, answer: str) -> Filled:
        """An answer is about the order and its product, or about another product, never both."""
        if self._is_ordered or any(map(self._is_about_the_order, blanks_in(answer))):
            return fill(answer, {"order": self._order, "product": self._ordered})
        return fill(answer, {"product": self._product})

    def _is_about_the_order(self, blank: Blank) -> bool:
        if "product" in blank.kinds and blank.key in self._product | self._ordered:
            return False
        return blank.kinds == ("order",) or ("order" in blank.kinds and blank.key in self._order)
