"""The chat: one intent model for all shops, and each shop's own answers (SAM-BERT, Figure 1)."""

import functools
import itertools
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Literal, cast

from fastapi import APIRouter
from pydantic import Field

from askahead.common.remembering import remembering
from askahead.data.intent_tree import UNK
from askahead.database.conversations import Conversations, Exchange
from askahead.database.knowledge import Knowledge
from askahead.protocols.chat import MAX_TURNS, Interpretation, turn_text
from askahead.protocols.queries import MAX_TEXT, Body, Name, Reply, ResponseBody, Scored, Text
from askahead.records.forgotten import Speaker
from askahead.serving.access import Admitted
from askahead.serving.answer_names import answers_to
from askahead.serving.fix_rules import TURNS_COMPARED
from askahead.serving.in_question import About, ItemsInQuestion
from askahead.serving.model import ServedModel

HANDOVER = "(handover)"
"""The name of the answer that the bot gives when a person takes over, if the shop has one."""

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
    """The signed-in user. Send it with every turn, since their conversation goes on with no one
    else, and with no anonymous turn."""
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
    conversations = Conversations(model.log.database, model.task.spec)
    # A logged turn is masked again, as a night does, since `privacy.mask` may have grown.
    masked_again = remembering(functools.partial(turn_text, masker=model.masker))

    @router.post("/chat")
    def chat(message: Message, caller: Admitted) -> ChatReply:
        """Interprets a turn in its conversation, and answers from the shop's knowledge base."""
        shop_id = message.shop_id
        caller.acting_for(shop_id)
        message = message.model_copy(update={"text": turn_text(message.text, model.masker)})
        identity = model.as_first_received(model.identify(message, message.request_id, shop_id))
        speaker = Speaker(shop_id, message.user_id, message.conversation_id)
        earlier, about = _so_far(
            conversations.before(
                speaker, identity.request_id, identity.received, trial=message.trial
            )
        )
        turn = {"role": "user", "text": message.text}
        turns = [each | {"text": masked_again(each["text"])} for each in (*earlier, turn)]
        ids = message.model_dump(include={"user_id", "conversation_id"})
        query = model.task.inference.query_type.model_validate(ids | {"turns": turns})
        reply, logged = model.infer(query, identity, live_only=message.trial)
        shop = Knowledge(model.log.database, shop_id)
        about = about.after(message.product_id, message.order_id)
        said = _respond(reply, shop, ItemsInQuestion(about, message.user_id, shop.item), model)
        shown = [said.intent] if said.action == "answer" else [s.intent for s in said.suggestions]
        body: dict[str, Any] = {"turns": [turn], "about": about.as_logged()}
        body["turns_read"] = cast(Interpretation, reply).turns_read
        if said.missing:
            body["missing"] = said.missing
        if message.user_id == message.conversation_id:  # the subject cannot tell them apart
            body["user_id"] = message.user_id
        said_back = turn_text(said.answer or "", model.masker)
        logged = replace(logged, query=body, shown=shown, reply=said_back, trial=message.trial)
        model.record(identity, logged)
        return said

    return router


def _so_far(newest_first: Iterator[Exchange]) -> tuple[list[dict[str, str]], About]:
    """The turns that can still matter, and what they are about.

    Those are the turns that the model read last time, and the reply. So a long conversation costs
    no more than a short one, and its next turn gets the same window as it would from all turns.
    """
    if not (last := next(newest_first, None)):
        return [], About()
    read = last.query.get("turns_read", MAX_TURNS) + bool(last.reply)
    wanted = min(max(read, TURNS_COMPARED), MAX_TURNS - 1)
    turns = (t for each in itertools.chain([last], newest_first) for t in reversed(each.turns))
    return [*itertools.islice(turns, wanted)][::-1], About(**last.query["about"])


def _respond(
    reply: Reply, shop: Knowledge, items: ItemsInQuestion, model: ServedModel
) -> ChatReply:
    best, *others = reply.intents
    written = answers_to([*(each.intent for each in reply.intents), HANDOVER], shop, model)
    filled = {intent: items.fill(text) for intent, text in written.items() if intent != UNK}
    ready = {
        intent: text[:MAX_TEXT]
        for intent, (text, missing) in filled.items()
        if text.strip() and not missing
    }
    head = {"request_id": reply.request_id, "version": reply.version, **best.model_dump()}
    head |= {"fixed": bool(reply.fixed), "not_found": items.not_found}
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
