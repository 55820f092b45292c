"""The chat: one intent model for all shops, and each shop's own answers (SAM-BERT, Figure 1)."""

import itertools
from dataclasses import replace
from typing import Any, Literal

from fastapi import APIRouter
from pydantic import Field

from askahead.data.facts import Facts
from askahead.data.intent_tree import UNK
from askahead.database.knowledge import Knowledge
from askahead.protocols.chat import turn_text
from askahead.protocols.queries import MAX_TEXT, Body, Name, Reply, ResponseBody, Scored, Text
from askahead.records.traffic import LoggedRequest, turns_in
from askahead.serving.access import Admitted
from askahead.serving.answer_names import answers_to
from askahead.serving.answers import fill, keyed
from askahead.serving.model import ServedModel

HANDOVER = "(handover)"
"""The name of the answer that the bot gives when a person takes over, if the shop has one."""

_EXCHANGES_REMEMBERED = 499
_SUGGESTIONS = 3
_WORTH_SUGGESTING = 0.05


class Message(Body):
    """One turn of a user in a shop's chat."""

    request_id: Name | None = None
    """Your own id for this turn, unique within the shop. A retry under it counts once."""
    shop_id: Name
    conversation_id: Name
    text: Text
    product_id: Name | None = None
    """The product in question. The conversation keeps it, and `order_id`, until another comes."""
    order_id: Name | None = None
    user_id: Name | None = None
    trial: bool = False
    """Whether staff are trying the bot. A trial is not learned from, and counts in no figure."""


class Suggestion(Scored):
    answer: str


class ChatReply(ResponseBody):
    request_id: str
    version: str
    intent: str
    score: float
    action: Literal["answer", "suggest", "handover"]
    answer: str | None
    suggestions: list[Suggestion] = Field(default_factory=list)
    missing: list[str] = Field(default_factory=list)
    """The placeholders in the intent's answer that the shop's knowledge could not fill."""
    not_found: dict[str, str] = Field(default_factory=dict)
    """The id of the conversation's `product` or `order`, if the shop has none such."""
    fixed: bool = False
    """Whether the intent comes from a reviewer's label, and not from the model."""


def chat_routes(model: ServedModel) -> APIRouter:
    router = APIRouter(prefix="/v1", tags=["chat"])

    @router.post("/chat")
    def chat(message: Message, caller: Admitted) -> ChatReply:
        """Interprets a turn in its conversation, and answers from the shop's knowledge base."""
        shop_id = message.shop_id
        caller.acting_for(shop_id)
        message = message.model_copy(update={"text": turn_text(message.text, model.masker)})
        identity = model.as_first_received(model.identify(message, message.request_id, shop_id))
        exchanges = model.log.conversation(
            shop_id, message.conversation_id, _EXCHANGES_REMEMBERED, trial=message.trial
        )
        # A retry is answered from what came before its first try.
        earlier = list(
            itertools.takewhile(lambda e: e.request_id != identity.request_id, exchanges)
        )
        turn = {"role": "user", "text": message.text}
        ids = message.model_dump(include={"user_id", "conversation_id"})
        query = model.task.inference.query_type.model_validate(
            ids | {"turns": [*turns_in(earlier), turn]}
        )
        reply, logged = model.infer(query.masked(model.masker), identity, live_only=message.trial)
        about = _in_question(message, earlier)
        said = _respond(reply, Knowledge(model.log.database, shop_id), about, model)
        shown = [said.intent] if said.action == "answer" else [s.intent for s in said.suggestions]
        entry: dict[str, Any] = {
            "query": {"turns": [turn], "about": about},
            "shown": shown,
            "trial": message.trial,
        }
        if message.user_id == message.conversation_id:  # the subject cannot tell them apart
            entry["query"]["user_id"] = message.user_id
        said_back = turn_text(said.answer or "", model.masker)
        model.record(identity, replace(logged, reply=said_back, **entry))
        return said

    return router


def _in_question(message: Message, earlier: list[LoggedRequest]) -> dict[str, str]:
    """A newly named order ends the talk of the product before it, which may not be in it."""
    about = dict(earlier[-1].query["about"]) if earlier else {}
    if message.order_id and message.order_id != about.get("order"):
        about = {"order": message.order_id}
    return about | ({"product": message.product_id} if message.product_id else {})


def _facts(knowledge: Knowledge, about: dict[str, str]) -> dict[str, Facts]:
    order = knowledge.item("order", about.get("order"))
    product_id = about.get("product") or (order or {}).get("product_id")
    product = knowledge.item("product", product_id)
    found = {"product": (product_id, product), "order": (about.get("order"), order)}
    return {
        kind: keyed(kind, id_, facts)
        for kind, (id_, facts) in found.items()
        if id_ and facts is not None
    }


def _respond(
    reply: Reply, knowledge: Knowledge, about: dict[str, str], model: ServedModel
) -> ChatReply:
    best, *others = reply.intents
    known = _facts(knowledge, about)
    written = answers_to([*(each.intent for each in reply.intents), HANDOVER], knowledge, model)
    filled = {intent: fill(text, known) for intent, text in written.items() if intent != UNK}
    ready = {intent: text[:MAX_TEXT] for intent, (text, missing) in filled.items() if not missing}
    head = {"request_id": reply.request_id, "version": reply.version, **best.model_dump()}
    head["fixed"] = bool(reply.fixed)
    if best.intent in ready:
        return ChatReply(**head, action="answer", answer=ready[best.intent])
    suggestions = [
        Suggestion(**each.model_dump(), answer=ready[each.intent])
        for each in others
        if each.intent in ready and each.score >= _WORTH_SUGGESTING
    ]
    return ChatReply(
        **head,
        action="suggest" if suggestions else "handover",
        answer=None if suggestions else ready.get(HANDOVER),
        suggestions=suggestions[:_SUGGESTIONS],
        missing=filled.get(best.intent, ("", []))[1],
    )
