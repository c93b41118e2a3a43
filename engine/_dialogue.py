"""One turn of a conversation: recall, ask the Responder, remember."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from emotone.engine import _notices as notices
from emotone.engine._care import Care
from emotone.engine._emotions import Target
from emotone.engine._errors import ModelError
from emotone.engine._place import PlaceSettings
from emotone.engine._policy import Policy
from emotone.engine._protocol import Request, Responder, Turn
from emotone.engine._queue import Queue, Ticket
from emotone.engine._records import Choice, Chooser, Exchange, Memory, Reading, Words
from emotone.engine._reply import Reply
from emotone.engine._store import Store

_REJECTED_KEPT = 8
_ONLY_A_QUOTATION = "(I showed you a message from someone else.)"


def standing_target(choice: Choice, place: PlaceSettings) -> tuple[Target | None, Chooser]:
    """The user's choice if the place allows it, else the admins' default, else the model's own."""
    if isinstance(choice, Target) and place.allows(choice):
        return choice, "user"
    if choice != "auto" and place.default_target:
        return place.default_target, "admin"
    return None, "model"


class Dialogue:
    def __init__(self, responder: Responder, store: Store, care: Care, queue: Queue, policy: Policy) -> None:
        self._responder = responder
        self._history = store.history
        self._care = care
        self._queue = queue
        self._policy = policy

    async def take_turn(self, ticket: Ticket, place: PlaceSettings) -> Reply:
        if ticket.answered:
            return notices.ALREADY_ANSWERED
        memory = await self._history.recall(ticket.conversation, create=True)
        if ticket.text is None:
            return await self._retry(ticket, place, memory)
        if stored := _answer_to(ticket, memory):
            # The process died after storing this turn, perhaps before sending it.
            leads = stored.words.events[0] == ticket.event
            return _as_reply(stored.words, stored.reading, place) if leads else notices.ALREADY_ANSWERED
        burst = [ticket, *(later for later in self._queue.fragments_after(ticket) if not _answer_to(later, memory))]
        words = Words(
            message="\n".join(fragment.text or "" for fragment in burst),
            reply="",
            events=tuple(fragment.event for fragment in burst if fragment.event),
        )
        reply = await self._respond(ticket, place, memory, words)
        for fragment in burst:
            fragment.answered = True
        return reply

    async def _retry(self, ticket: Ticket, place: PlaceSettings, memory: Memory) -> Reply:
        if not memory.exchanges:
            return notices.NOTHING_TO_RETRY
        last = memory.exchanges[-1]
        if last.reading.chooser == "message" and last.reading.target and place.allows(last.reading.target):
            ticket.target = ticket.target or last.reading.target
        words = last.words.model_copy(update={"rejected": (*last.words.rejected, last.words.reply)[-_REJECTED_KEPT:]})
        return await self._respond(ticket, place, replace(memory, exchanges=memory.exchanges[:-1]), words, last.id)

    async def _respond(
        self, ticket: Ticket, place: PlaceSettings, memory: Memory, words: Words, replaces: int | None = None
    ) -> Reply:
        target, chooser = standing_target(memory.choice, place)
        if ticket.target:
            target, chooser = ticket.target, "message"
        kept_as = memory.id if memory.profile.keep_history else None
        await self._care.end_if_over(ticket.conversation, memory)
        request = Request(
            turns=_turns(memory.exchanges, ticket.quoted, words.message),
            target=target,
            allowed=place.allowed,
            gentle=self._care.is_gentle(ticket.conversation, memory),
            quotation=ticket.quotation,
            avoid=words.rejected,
            seed=None if (seed := self._policy.seed) is None else seed + len(memory.exchanges) + len(words.rejected),
            cache_key=None if kept_as is None else str(kept_as),
        )
        async with asyncio.timeout_at(ticket.deadline):
            if ticket.quotation and await self._responder.is_crisis(ticket.quotation):
                return await self._care.answer(ticket.conversation)
            response = await self._responder.respond(request)
        if response.kind == "crisis":
            return replace(await self._care.answer(ticket.conversation), user_emotion=response.user_emotion)
        if not response.text.strip():
            raise ModelError("The model gave a blank reply. Run `emotone doctor` to check it.")
        if response.kind == "notice":
            reply = Reply("notice", response.text, response.user_emotion, response.reply_emotion, response.act)
        else:
            words = words.model_copy(update={"reply": response.text, "known_words": response.known_words})
            reading = Reading(
                user_emotion=response.user_emotion,
                reply_emotion=response.reply_emotion,
                act=response.act,
                target=target,
                chooser=chooser,
                softened=response.plan == "softened",
                fallback=response.fallback,
            )
            if kept_as is not None and ticket.keep:
                await self._history.remember(ticket.conversation, memory, words, reading, replaces)
            reply = _as_reply(words, reading, place)
        if memory.profile.told or not await self._history.mark_told(ticket.conversation):
            return reply
        return replace(reply, first_use=notices.first_use(self._policy.history_days))


def _answer_to(ticket: Ticket, memory: Memory) -> Exchange | None:
    return next((exchange for exchange in memory.exchanges if ticket.event in exchange.words.events), None)


def _turns(exchanges: Sequence[Exchange], quoted: str | None, message: str) -> tuple[Turn, ...]:
    turns = []
    for exchange in exchanges:
        turns += [Turn("user", exchange.words.message or _ONLY_A_QUOTATION), Turn("bot", exchange.words.reply)]
    # A quote is never stored: it may echo someone else, whose /forget could not reach it here.
    if quoted and not (turns and turns[-1].text == quoted):
        turns.append(Turn("bot", quoted))
    return (*turns, Turn("user", message))


def _as_reply(words: Words, reading: Reading, place: PlaceSettings) -> Reply:
    return Reply("reply", words.reply, reading.user_emotion, reading.reply_emotion, reading.act, tagged=bool(place.tag))
