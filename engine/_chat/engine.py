"""The Engine: owns the conversations, and asks a Responder for their replies."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from typing import Self

from emotone.engine._chat import notices
from emotone.engine._chat.care import Care
from emotone.engine._chat.dialogue import Dialogue, Unanswered, standing_target
from emotone.engine._chat.erasure import Erasure
from emotone.engine._chat.events import Events
from emotone.engine._chat.gate import Gate, Standing
from emotone.engine._chat.policy import Policy
from emotone.engine._chat.queue import Queue, Ticket
from emotone.engine._chat.stateless import MessageReading, Stateless, Transcript
from emotone.engine._conversation import Conversation, MemberCheck, Reply, person, without_surrogates
from emotone.engine._emotions import DEFAULT_INTENSITY, Target
from emotone.engine._errors import EmotionError, PersonaError, QueueFullError, StoreError, log_failure, logger
from emotone.engine._memory.search import Meaning
from emotone.engine._pacing import Clock, Lines, Spot
from emotone.engine._persona import Persona
from emotone.engine._place import PlaceSettings, Usage
from emotone.engine._protocol import Alarm, Responder
from emotone.engine._records import Choice, Chooser, Exchange, KeptNote, parse_choice
from emotone.engine._store import Store


class Engine:
    """Get one from `emotone.bot.open_engine`. Leaving its `async with` finishes the replies in flight."""

    def __init__(
        self,
        responder: Responder,
        store: Store,
        policy: Policy,
        clock: Clock = time.time,
        meaning: Meaning | None = None,
    ) -> None:
        self.events = Events(store, clock)
        self._store = store
        self._policy = policy
        self._lines = Lines()
        self._queue = Queue(policy.limits)
        self._gate = Gate(policy, store, self._queue, clock)
        self._care = Care(responder, store, self._gate, policy, clock)
        self._dialogue = Dialogue(responder, store, self._care, self._queue, policy, clock, meaning or Meaning())
        self._stateless = Stateless(responder, self._care, self._dialogue.lore, policy)
        self._erasure = Erasure(responder, store, self._dialogue, self._queue, policy.history_days)
        self._erasure.forgetters += [self._care.forget, self._dialogue.forget]
        self._listening = ExitStack()
        self._closing = False
        self._draining: list[str] = []

    async def __aenter__(self) -> Self:
        await self._erasure.expire()
        self._expiry = asyncio.create_task(self._erasure.expire_hourly())
        for listener in (self._care.hear, self._erasure.hear):
            self._listening.enter_context(self._store.peers.listening(listener))
        return self

    async def __aexit__(self, *_: object) -> None:
        self._closing = True
        self._expiry.cancel()
        await asyncio.wait([self._expiry])
        with self._listening:
            await self.idle()
        await self._erasure.drain()

    @property
    def queued(self) -> int:
        """How many messages are waiting or being answered."""
        return len(self._queue)

    @property
    def history_days(self) -> int:
        return self._store.history_days

    @property
    def store_connected(self) -> bool:
        return self._store.peers.connected

    # One message

    async def reply(
        self,
        conversation: Conversation,
        text: str,
        emotion: str | None = None,
        *,
        intensity: int = DEFAULT_INTENSITY,
        event: str | None = None,
        quoted_reply: str | None = None,
        quotation: str | None = None,
        replying_to: str = "",
        merge: bool = False,
        addressed: bool = True,
        is_member: MemberCheck | None = None,
        on_accept: Callable[[], object] | None = None,
    ) -> Reply:
        """Answer a message. Refusals and failures are replies too; only an unknown `emotion` raises.

        `emotion` holds for this message alone. `quotation` is someone else's words, which the user forwarded or is
        answering: they are never stored, and with them `text` may be empty. `Ticket`, in queue.py, explains the rest.
        """
        limit = self._policy.limits.message_characters
        ticket = self._ticket(conversation, _clean(text), _target(emotion, intensity), is_member, on_accept)
        ticket.event, ticket.merge, ticket.addressed, ticket.replying_to = event, merge, addressed, replying_to
        ticket.quoted_reply, ticket.quotation = (
            _clean(quoted_reply or "")[:limit] or None,
            _clean(quotation or "")[:limit],
        )
        return await self._answer(ticket)

    async def retry(
        self,
        conversation: Conversation,
        emotion: str | None = None,
        *,
        intensity: int = DEFAULT_INTENSITY,
        key: str | None = None,
        is_member: MemberCheck | None = None,
        on_accept: Callable[[], object] | None = None,
    ) -> Reply:
        """Answer the last message again, and differently. With a reply's `retry_key`, only if that is its message."""
        ticket = self._ticket(conversation, None, _target(emotion, intensity), is_member, on_accept)
        ticket.retry_key = key
        return await self._answer(ticket)

    async def screen(
        self, conversation: Conversation, text: str, is_member: MemberCheck | None = None, *, quotation: str = ""
    ) -> Reply | None:
        """The answer to a disclosure in words that get no reply, such as those of a command."""
        with self.in_order(conversation):
            ticket = self._ticket(conversation, _clean(text), None, is_member, None)
            alarm = await self._care.screen(conversation, ticket.text, _clean(quotation))
            was_asked = "doubtful" in self._care.helped(conversation)  # Or the command could never be given.
            if not alarm or (alarm.kind == "doubtful" and was_asked):
                return None
            return await self._give_care(ticket, alarm)

    async def _answer(self, ticket: Ticket) -> Reply:
        """Every message passes these checks, in this order. An alarm gets its care even if a check refuses it."""
        conversation = ticket.conversation
        if self.events.is_redelivery(conversation, ticket.event):
            return notices.ALREADY_ANSWERED
        with self.in_order(conversation) as spot:
            alarm = ticket.alarm = await self._care.screen(conversation, ticket.text, ticket.quotation)
            if alarm and alarm.sure:
                return await self._give_care(ticket, alarm)
            await spot.reached()  # The user's earlier messages and commands have been admitted or refused.
            standing = await self.standing(conversation, ticket.is_member)
            if standing.denial:
                return await self._give_care(ticket, alarm) if alarm else standing.denial
            if refusal := await self._check_privacy(ticket) or self._gate.check_limits(ticket, standing.place):
                return await self._give_care(ticket, alarm) if alarm else self._dialogue.track(ticket, refusal)
        turn = partial(self._take_turn, ticket, standing.place)
        return await self._run(ticket, turn, partial(self._give_care, ticket))

    async def _run(
        self, ticket: Ticket, turn: Callable[[], Awaitable[Reply]], give_care: Callable[[Alarm], Awaitable[Reply]]
    ) -> Reply:
        """Queue a message. If the model does not judge it in time, the screen's alarm stands."""
        try:
            async with asyncio.timeout(self._care.patience(ticket, alone=not self.queued)):
                reply = await self._queue.run(ticket, turn)
        except Exception as error:
            reply = _apology(error)
        return await give_care(ticket.alarm) if ticket.alarm and (reply.kind == "error" or ticket.dropped) else reply

    async def _give_care(self, ticket: Ticket, alarm: Alarm) -> Reply:
        with self.in_order(ticket.conversation) as spot:
            return self._dialogue.track(ticket, await self._care.answer(ticket, alarm, spot))

    async def _check_privacy(self, ticket: Ticket) -> Reply | None:
        """Note whether the user's words may be kept. If the store cannot say, apologise and keep nothing."""
        try:
            ticket.keep = await self.keeps_history(ticket.conversation) and ticket.keep
        except StoreError as error:
            ticket.keep = False
            return _apology(error)
        return None

    async def _take_turn(self, ticket: Ticket, place: PlaceSettings) -> Reply:
        try:
            async with self._store.peers.turn(ticket.conversation, ticket.deadline):
                reply = await self._dialogue.take_turn(ticket, place)
        except Exception as error:
            reply = _apology(error)
        return self._dialogue.track(ticket, reply)

    def _ticket(
        self,
        conversation: Conversation,
        text: str | None,
        target: Target | None,
        is_member: MemberCheck | None,
        on_accept: Callable[[], object] | None,
    ) -> Ticket:
        self._store.peers.catch_up()  # An erasure that came before this message must not drop it.
        deadline = asyncio.get_running_loop().time() + self._policy.limits.deadline_seconds
        late = self.is_stopping(conversation.platform)
        ticket = Ticket(conversation, text, target, deadline, late=late, is_member=is_member, on_accept=on_accept)
        self._queue.expect(ticket)
        return ticket

    # With nothing stored

    async def read(self, text: str) -> MessageReading:
        """What it reads in a message, with no reply. Raises EmotoneError if the text is too long or the model fails."""
        return await self._stateless.read(_clean(text))

    async def complete(self, caller: Conversation, transcript: Transcript, emotion: str | None = None) -> Reply:
        """Answer a chat whose history the caller keeps, under the same care and limits as any message."""
        ticket = self._ticket(caller, _clean(transcript.message), _target(emotion), None, None)
        ticket.stateless = True
        alarm = ticket.alarm = await self._care.screen(caller, ticket.text)
        answer = partial(self._care.answer_unrecorded, history=transcript.history)
        if alarm and alarm.sure and alarm.kind in ("suicide", "emergency"):  # Others may have been answered already.
            return await answer(alarm)
        if refusal := self._gate.check_limits(ticket, PlaceSettings()):
            return await answer(alarm) if alarm else refusal
        return await self._run(ticket, lambda: self._stateless.take_turn(ticket, transcript), answer)

    # A user's choices and data

    async def choose(self, conversation: Conversation, emotion: str, intensity: int = DEFAULT_INTENSITY) -> None:
        """Set the emotion of the conversation's replies, or hand it back to the model with `auto`."""
        choice = parse_choice(emotion, intensity)
        place = await self.settings(conversation)
        if isinstance(choice, Target) and not place.allows(choice):
            raise EmotionError(notices.not_allowed(place.allowed).text)
        await self.set_choice(conversation, choice)

    async def choice(self, conversation: Conversation) -> Choice:
        return (await self._store.history.load(conversation)).choice

    async def set_choice(self, conversation: Conversation, choice: Choice) -> None:
        await self._store.history.set_choice(conversation, choice)

    async def target(self, conversation: Conversation) -> tuple[Target | None, Chooser]:
        """The emotion that the next reply will aim for, and who chose it."""
        return standing_target(await self.choice(conversation), await self.settings(conversation))

    async def set_persona(self, conversation: Conversation, persona: str) -> None:
        """Give a private conversation a persona: a description, a preset's name, or `off`. Raises PersonaError."""
        if not conversation.private:
            raise PersonaError("Only a private conversation has a persona of its own. In a server, the admins set it.")
        await self._store.history.set_persona(conversation, Persona.parse(persona).text)

    async def persona(self, conversation: Conversation) -> Persona:
        """The one in force."""
        if conversation.private:
            return self._policy.persona_for((await self._store.history.load(conversation)).persona)
        return self._policy.persona_for((await self.settings(conversation)).persona)

    async def last_message(self, conversation: Conversation) -> Exchange | Unanswered | None:
        return self._dialogue.last(conversation, await self._store.history.load(conversation))

    async def mood(self, conversation: Conversation) -> list[tuple[float, str]]:
        """The time and emotion of each of the user's messages, anywhere on the platform, oldest first."""
        return await self._store.personal.moods(conversation)

    async def time_zone(self, conversation: Conversation) -> str | None:
        return await self._store.personal.time_zone(conversation)

    async def set_time_zone(self, conversation: Conversation, name: str) -> bool:
        """Keep it for the user, across the platform. Return False if their history is off, and so it is not kept."""
        await self._store.history.load(conversation, create=True)  # It is kept for as long as a conversation is.
        return await self._store.personal.set_time_zone(conversation, name)

    async def export(self, conversation: Conversation) -> dict[str, object]:
        """All that is kept about the user on the platform, ready for `json.dumps`."""
        return await self._store.personal.export(conversation)

    async def remember(self, conversation: Conversation, text: str) -> None:
        """Keep a note, which outlives `reset`. Raises NoteError if it is too long, one too many, or history is off."""
        await self._store.history.keep_note(conversation, " ".join(_clean(text).split()))

    async def kept_notes(self, conversation: Conversation) -> tuple[KeptNote, ...]:
        """Those made in this place. In a direct chat, all of the user's."""
        return (await self._store.history.load(conversation)).kept_notes

    async def delete_note(self, conversation: Conversation, note: KeptNote) -> None:
        await self._erasure.delete_note(conversation, note.id)

    async def keeps_history(self, conversation: Conversation) -> bool:
        return await self._store.personal.keeps_history(conversation)

    async def keep_history(self, conversation: Conversation, keep: bool, *, event: str | None = None) -> None:
        """Turn the user's history on or off, across the platform. Turning it off erases what is kept."""
        with self.in_order(conversation) as spot:
            await spot.reached()
            await self._store.personal.set_keep_history(conversation, keep)
            if not keep:
                await self.forget(conversation, event=event)

    async def reset(self, conversation: Conversation, *, event: str | None = None) -> None:
        """Erase the conversation's text. Its chosen emotion stays, as do the emotions that were read.

        Like `forget`, it returns only once that is done, and raises StoreError otherwise.
        """
        with self.in_order(conversation) as spot:
            await spot.reached()
            await self._erasure.reset(conversation, event)

    async def forget(self, conversation: Conversation, *, event: str | None = None) -> None:
        """Erase the user across the platform. Returns only once nothing is left; raises StoreError otherwise.

        If the platform's `event` asked for this, what reached the inbox after it is spared.
        """
        with self.in_order(conversation) as spot:
            await spot.reached()
            await self._erasure.forget(conversation, event)

    # Places

    async def standing(
        self, conversation: Conversation, is_member: MemberCheck | None = None, *, as_admin: bool = False
    ) -> Standing:
        """Whether the bot may talk to this user here. If that cannot be known, it says nothing in public."""
        try:
            return await self._gate.standing(conversation, is_member, as_admin=as_admin)
        except StoreError as error:
            return Standing(denial=replace(_apology(error), quiet=True))

    async def settings(self, conversation: Conversation) -> PlaceSettings:
        """The admins' settings that are in force."""
        return await self._store.places.resolve(conversation)

    async def change_settings(self, place: Conversation, edit: Callable[[PlaceSettings], PlaceSettings]) -> None:
        await self._store.places.change(place, edit)
        self._gate.settings_changed()

    async def is_called(self, conversation: Conversation, text: str) -> bool:
        """Whether a message that was overheard in a public place calls the bot by its persona's name."""
        return await self._gate.is_called(conversation, text)

    async def usage(self, place: Conversation, days: int) -> Usage:
        """The use of the bot in the place's server or group, over the last days, as far as the history shows it."""
        return await self._store.places.usage(place, days)

    async def move_server(self, platform: str, old: str, new: str) -> None:
        """Carry a group's settings and conversations over to its new id. Repeating it does no harm."""
        await self._erasure.uncache_everywhere(await self._store.places.move(platform, old, new))
        await self._dialogue.lore.move(old, new)
        access = self._policy.access.get(platform)
        if access and old in access.allowed_servers and new not in access.allowed_servers:
            logger.warning("Group %s is now %s. Add the new id to %s.allowed_servers.", old, new, platform)

    # For front ends

    def in_order(self, user: Conversation) -> AbstractContextManager[Spot]:
        """Join the user's line. Once the spot is reached their earlier messages are queued, and later ones wait."""
        return self._lines.join(person(user))

    def undelivered(self, conversation: Conversation) -> None:
        """Report that a crisis answer did not reach its user. It then does not count as given."""
        self._care.undelivered(conversation)

    def on_forget(self, forgetter: Callable[[Conversation], None]) -> None:
        """Have this called whenever a user is being erased, by this process or another."""
        self._erasure.forgetters.append(forgetter)

    @contextmanager
    def draining(self, platform: str) -> Iterator[None]:
        """During the block, the platform's new messages get the shutdown notice, unless they are disclosures."""
        self._draining.append(platform)
        try:
            yield
        finally:
            self._draining.remove(platform)

    def is_stopping(self, platform: str) -> bool:
        return self._closing or platform in self._draining

    async def idle(self) -> None:
        """Wait until the messages in hand are answered, and the store has done all that they asked of it."""
        await self._lines.drain()
        await self._queue.drain()
        await self._store.drain()

    # What a platform keeps across restarts

    async def platform_state(self, name: str) -> str | None:
        """A small named value that belongs to no user."""
        return await self._store.named_values.get(name)

    async def set_platform_state(self, name: str, value: str) -> None:
        await self._store.named_values.set(name, value)


def _target(emotion: str | None, intensity: int = DEFAULT_INTENSITY) -> Target | None:
    return None if emotion is None else Target.parse(emotion, intensity)


def _apology(error: Exception) -> Reply:
    if isinstance(error, TimeoutError):
        logger.warning("A reply missed its deadline. Use a smaller model, or raise limits.deadline_seconds.")
        return notices.TOO_SLOW
    log_failure("answer a message", error)
    return notices.queue_full() if isinstance(error, QueueFullError) else notices.FAILED


def _clean(text: str) -> str:
    return without_surrogates(text).strip()
