"""One turn of a conversation: load it, look up what bears on the message, ask the Responder, and store the reply."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from cachetools import TLRUCache, TTLCache

from emotone.engine._chat import notices
from emotone.engine._chat.care import GENTLE_SECONDS, Care
from emotone.engine._chat.events import stored_exchange
from emotone.engine._chat.lore import Lore
from emotone.engine._chat.notes import with_notes
from emotone.engine._chat.policy import Policy
from emotone.engine._chat.queue import Queue, Ticket
from emotone.engine._chat.reminders import Reminders
from emotone.engine._conversation import Conversation, Reply, forget_person, plain_name
from emotone.engine._emotions import Target
from emotone.engine._errors import ModelError
from emotone.engine._memory.recall import Recall
from emotone.engine._memory.search import Meaning
from emotone.engine._pacing import Clock
from emotone.engine._place import PlaceSettings
from emotone.engine._protocol import Alarm, Request, Responder, Response, Turn
from emotone.engine._records import Choice, Chooser, Exchange, Snapshot, StoredReading, Words
from emotone.engine._store import Store

_REJECTED_KEPT = 8
_ONLY_A_QUOTATION = "(I showed you a message from someone else.)"
_LAST_MESSAGES_HELD = 10_000
_HELD_SECONDS = 86_400
"""For how long /retry can use what the store does not keep of a conversation's last message."""


def standing_target(choice: Choice, place: PlaceSettings) -> tuple[Target | None, Chooser]:
    """The user's choice if the place allows it, else the admins' default, else the model's own."""
    if isinstance(choice, Target) and place.allows(choice):
        return choice, "user"
    if choice != "auto" and place.default_target:
        return place.default_target, "admin"
    return None, "model"


def reply_of(response: Response, care: Care) -> Reply:
    """The model's reply, or a guard's notice."""
    if not response.text.strip():
        raise ModelError("The model gave a blank reply. Run `emotone doctor` to check it.")
    emotions = response.user_emotion, response.reply_emotion
    return Reply(response.kind, care.worded(response), *emotions, response.act, care=response.care)


@dataclass(frozen=True)
class Unanswered:
    """A last message that got a fixed answer, and so is not in the history. It is what /retry and /why are about."""

    at: float
    answer: Reply
    ticket: Ticket | None = None
    """Its words, if they may be kept."""

    @property
    def held_until(self) -> float:
        """A crisis is held no longer than Care holds it, as the user may have the history off."""
        return self.at + (GENTLE_SECONDS if self.answer.kind == "crisis" else _HELD_SECONDS)


class _Quotes(NamedTuple):
    """What came with a message and is never stored, as another person's /forget could not reach it there."""

    quoted_reply: str | None = None
    quotation: str = ""
    replying_to: str = ""


class Dialogue:
    def __init__(
        self,
        responder: Responder,
        store: Store,
        care: Care,
        queue: Queue,
        policy: Policy,
        clock: Clock,
        meaning: Meaning,
    ) -> None:
        self._responder = responder
        self._store = store
        self._history = store.history
        self.recall = Recall(store, meaning, clock)
        self.lore = Lore(policy.graph, meaning)
        self._care = care
        self._queue = queue
        self._policy = policy
        self._clock = clock
        self._reminders = Reminders(clock)
        self._unanswered = TLRUCache[Conversation, Unanswered](
            _LAST_MESSAGES_HELD, lambda _, last, now: last.held_until, clock
        )
        self._last_quotes = TTLCache[Conversation, tuple[Words, _Quotes]](_LAST_MESSAGES_HELD, _HELD_SECONDS, clock)

    async def take_turn(self, ticket: Ticket, place: PlaceSettings) -> Reply:
        if ticket.answered:
            return notices.ALREADY_ANSWERED
        snapshot = await self._history.load(ticket.conversation, create=True)
        if ticket.text is None:
            return await self._retry(ticket, place, snapshot)
        if stored := stored_exchange(ticket.event, snapshot):
            # The process died after storing this turn, perhaps before sending it.
            leads = stored.words.events[0] == ticket.event
            return _as_reply(stored.words, stored.reading, place) if leads else notices.ALREADY_ANSWERED
        fragments = self._queue.fragments_after(ticket)
        burst = [ticket, *(later for later in fragments if not stored_exchange(later.event, snapshot))]
        reply = await self._respond(ticket, place, snapshot, _words_of(burst))
        if reply.kind == "notice" and burst[1:]:
            # The notice may be for one fragment only, so each gets an answer of its own.
            for fragment in burst:
                fragment.merge = False
            burst = [ticket]
            reply = await self._respond(ticket, place, snapshot, _words_of(burst))
        for fragment in burst:
            fragment.answered = True
        return await self._with_first_use(ticket, snapshot, reply)

    def track(self, ticket: Ticket, answer: Reply) -> Reply:
        """Keep track of how the conversation's last message ended, and return its answer."""
        if answer.kind == "reply":
            self._unanswered.pop(ticket.conversation, None)
        elif ticket.text is not None and answer != notices.ALREADY_ANSWERED and not ticket.dropped:
            has_words = bool(ticket.text or ticket.quotation)
            fits = len(ticket.text) <= self._policy.limits.message_characters
            kept = ticket if ticket.keep and has_words and fits and answer.kind != "crisis" else None
            self._unanswered[ticket.conversation] = Unanswered(self._clock(), answer, kept)
        return answer

    def last(self, conversation: Conversation, snapshot: Snapshot) -> Exchange | Unanswered | None:
        """The conversation's last message. After a restart, an unanswered one is known only if it was a disclosure."""
        known: list[Exchange | Unanswered | None] = [self._unanswered.get(conversation)]
        for last in snapshot.exchanges[-1:]:
            known.append(Unanswered(last.at, Reply("crisis", "", care=last.words.care)) if last.words.care else last)
        return max(filter(None, known), key=lambda each: each.at, default=None)

    def reset(self, conversation: Conversation) -> None:
        self._unanswered.pop(conversation, None)
        self._last_quotes.pop(conversation, None)
        self._care.reset(conversation)

    def forget(self, user: Conversation) -> None:
        self._reminders.forget(user)
        forget_person(self._unanswered, user)
        forget_person(self._last_quotes, user)

    def expire(self) -> None:
        self._unanswered.expire()
        self._last_quotes.expire()

    async def _retry(self, ticket: Ticket, place: PlaceSettings, snapshot: Snapshot) -> Reply:
        last = self.last(ticket.conversation, snapshot)
        if ticket.retry_key and not (isinstance(last, Exchange) and last.words.retry_key == ticket.retry_key):
            return notices.NOT_THE_LAST
        if last is None:
            return notices.NOTHING_TO_RETRY
        if isinstance(last, Unanswered):
            if last.answer.kind == "crisis" and last.answer.care:
                return await self._care.answer(ticket, Alarm(last.answer.care, sure=True))
            if last.ticket is None:
                return notices.NOT_KEPT
            ticket.text, ticket.event = last.ticket.text, last.ticket.event
            ticket.quoted_reply, ticket.quotation, ticket.replying_to = _quotes_of(last.ticket)
            ticket.inherit_target(last.ticket.target, place)
            return await self._with_first_use(
                ticket, snapshot, await self._respond(ticket, place, snapshot, _words_of([ticket]))
            )
        ticket.quoted_reply, ticket.quotation, ticket.replying_to = self._held_quotes(ticket.conversation, last.words)
        if last.words.had_quotation and not ticket.quotation:
            return notices.QUOTATION_NOT_KEPT
        ticket.inherit_target(last.reading.target if last.reading.chooser == "message" else None, place)
        words = last.words.model_copy(update={"rejected": (*last.words.rejected, last.words.reply)[-_REJECTED_KEPT:]})
        before = replace(snapshot, exchanges=snapshot.exchanges[:-1], stored=snapshot.stored - 1)
        reply = await self._respond(ticket, place, before, words, last.id)
        return replace(reply, replaces=reply.kind == "reply")

    async def _respond(
        self, ticket: Ticket, place: PlaceSettings, snapshot: Snapshot, words: Words, replaces: int | None = None
    ) -> Reply:
        target, chooser = standing_target(snapshot.choice, place)
        if ticket.target:
            target, chooser = ticket.target, "message"
        ticket.keep = ticket.keep and snapshot.profile.keep_history
        previous = snapshot.exchanges[-1].words.said if snapshot.exchanges else ""
        lore = await self.lore.about(words.message, previous, ticket.conversation.server)
        if ticket.quotation and not lore:  # As in "answer him", under someone's question.
            lore = await self.lore.about(ticket.quotation, "", ticket.conversation.server)
        sources = tuple(dict.fromkeys(excerpt.source for excerpt in lore))
        vectors = await self.recall.vectors(words.message, snapshot) if ticket.keep else ()
        words = words.model_copy(update={"sources": sources, "vectors": vectors})
        unstored = self._care.unstored_turns(ticket.conversation, snapshot)
        request = Request(
            turns=_turns(snapshot.exchanges, unstored, ticket.quoted_reply, words.message),
            target=target,
            allowed=place.allowed,
            persona=self._policy.persona_for(snapshot.persona or place.persona).prompt,
            notes=_who_is_there(ticket),
            quotation=ticket.quotation,
            avoid=words.rejected,
            seed=None if (seed := self._policy.seed) is None else seed + len(snapshot.exchanges) + len(words.rejected),
            cache_key=str(snapshot.id) if ticket.keep else None,
        )
        recalled = await self.recall.about(ticket.conversation, words.message, snapshot)
        request = await self._care.minded(with_notes(request, lore, recalled), ticket.conversation, snapshot)
        response = await self._ask(ticket, request)
        if response.kind == "reply" and not request.gentle and self._care.is_recent(ticket.conversation):
            # The user disclosed a crisis while this reply was being written, so it is written again, gently.
            response = await self._ask(ticket, await self._care.minded(request, ticket.conversation, snapshot))
        if response.kind == "crisis":
            return replace(await self._care.answer(ticket, response.alarm), user_emotion=response.user_emotion)
        if (reply := reply_of(response, self._care)).kind == "notice":
            return reply
        words = words.model_copy(update={"reply": response.text, "known_words": response.known_words})
        reading = StoredReading(
            user_emotion=response.user_emotion,
            reply_emotion=response.reply_emotion,
            act=response.act,
            target=target,
            chooser=chooser,
            softened=response.plan == "softened",
            fallback=response.fallback,
        )
        self._store.peers.catch_up()
        if ticket.keep:
            self._hold_quotes(ticket, words)
            await self._history.add_exchange(ticket.conversation, snapshot, words, reading, replaces)
        urgent = self._care.still_urgent(request.turns, response.language)
        reminder = urgent or self._reminders.due(ticket.conversation, snapshot, response.language)
        return replace(_as_reply(words, reading, place, kept=ticket.keep), reminder=reminder)

    def _hold_quotes(self, ticket: Ticket, words: Words) -> None:
        self._last_quotes.pop(ticket.conversation, None)
        if any(quotes := _quotes_of(ticket)):
            self._last_quotes[ticket.conversation] = words, quotes

    def _held_quotes(self, conversation: Conversation, words: Words) -> _Quotes:
        """Empty after a restart, or if another process answered these words."""
        held_for, quotes = self._last_quotes.get(conversation, (None, _Quotes()))
        return quotes if held_for == words else _Quotes()

    async def _ask(self, ticket: Ticket, request: Request) -> Response:
        try:
            async with asyncio.timeout_at(ticket.deadline):
                return await self._responder.respond(request if ticket.keep else replace(request, cache_key=None))
        finally:
            if request.cache_key and not ticket.keep:  # The conversation was reset while the model read it.
                await self._responder.forget(request.cache_key)

    async def _with_first_use(self, ticket: Ticket, snapshot: Snapshot, reply: Reply) -> Reply:
        if snapshot.profile.told or reply.kind == "crisis" or not await self._history.mark_told(ticket.conversation):
            return reply
        self._reminders.count_first_use(ticket.conversation)
        return replace(reply, first_use=notices.first_use(self._store.history_days))


def _words_of(burst: Sequence[Ticket]) -> Words:
    message = "\n".join(fragment.text for fragment in burst if fragment.text)
    events = tuple(fragment.event for fragment in burst if fragment.event)
    return Words(message=message, reply="", events=events, had_quotation=bool(burst[0].quotation))


def _quotes_of(ticket: Ticket) -> _Quotes:
    return _Quotes(ticket.quoted_reply, ticket.quotation, ticket.replying_to)


def _turns(
    exchanges: Sequence[Exchange], unstored: Sequence[Turn], quoted_reply: str | None, message: str
) -> tuple[Turn, ...]:
    turns = []
    for exchange in exchanges:
        turns += [Turn("user", exchange.words.message or _ONLY_A_QUOTATION), Turn("bot", exchange.words.reply)]
    turns += unstored
    if quoted_reply and not (turns and turns[-1].text == quoted_reply):
        turns.append(Turn("bot", quoted_reply))
    return (*turns, Turn("user", message))


def _who_is_there(ticket: Ticket) -> tuple[str, ...]:
    names = {"They are called": ticket.conversation.name, "They are replying to": ticket.replying_to}
    return tuple(f"{wording} {plain}." for wording, name in names.items() if (plain := plain_name(name)))


def _as_reply(words: Words, reading: StoredReading, place: PlaceSettings, *, kept: bool = True) -> Reply:
    reply = Reply("reply", words.reply, reading.user_emotion, reading.reply_emotion, reading.act)
    retry_key = words.retry_key if kept else None
    return replace(reply, tagged=bool(place.tag), reacts=bool(place.reactions), retry_key=retry_key)
