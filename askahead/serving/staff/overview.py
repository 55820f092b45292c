"""The routes that tell the staff page which intents exist, and which lack an answer."""

from collections import Counter

from fastapi import APIRouter

from askahead.common.timeutil import DAY, now
from askahead.data.intent_tree import UNK
from askahead.protocols.queries import ResponseBody
from askahead.serving.access import Admitted
from askahead.serving.answer_names import names_in_use
from askahead.serving.staff.shop import ChatModel, Shop
from askahead.serving.unfilled import unfilled_answers

_DAYS_COUNTED = 30

router = APIRouter(prefix="/v1")


class Unanswered(ResponseBody):
    intent: str
    """An intent for which the shop has no answer, or one whose blanks could not be filled."""
    turns: int
    """The number of user turns with this intent in the last 30 days that went unanswered."""
    blanks: list[str] | None = None
    """If there is an answer, its blanks that could not be filled, and still cannot be."""
    stored_as: str | None = None
    """The name that this answer is stored under, if it is an earlier name of the intent."""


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


@router.get("/overview")
def overview(caller: Admitted, model: ChatModel) -> Overview:
    """Show the caller's shop and the live model's intents."""
    intents = [name for name in model.intents if name != UNK]
    return Overview(shop_id=caller.shop_id, intents=intents)


@router.get("/shops/{shop_id}/unanswered", response_model_exclude_none=True)
def unanswered(shop: Shop, model: ChatModel) -> list[Unanswered]:
    """List the intents asked in the last 30 days and not answered, most frequent first."""
    counts, since = Counter[str](), now() - _DAYS_COUNTED * DAY
    for name, turns in model.log.intent_counts(shop.shop_id, since).items():
        # An old label may be as a user typed it.
        counts[model.intent_changes.of(model.masker.text(name)) or UNK] += turns
    unfilled = unfilled_answers(model, shop, since)
    names = names_in_use([*counts, *unfilled], shop.answers(), model)
    found = [Unanswered(intent=name, turns=counts[name]) for name in counts.keys() - {UNK, *names}]
    for intent, each in unfilled.items():
        stored_as = None if names.get(intent) == intent else names.get(intent)
        found.append(
            Unanswered(intent=intent, turns=each.turns, blanks=each.blanks, stored_as=stored_as)
        )
    return sorted(found, key=lambda each: (-each.turns, each.intent))


@router.get("/shops/{shop_id}/old_answers")
def old_answers(shop: Shop, model: ChatModel) -> list[OldAnswer]:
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
