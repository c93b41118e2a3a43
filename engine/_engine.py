"""The Engine: owns the conversations, and asks a Responder for their replies."""

import asyncio
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import Literal, Self

from emotone.engine import _notices as notices
from emotone.engine._care import Care
from emotone.engine._conversation import Conversation, person
from emotone.engine._dialogue import Dialogue, standing_target
from emotone.engine._emotions import DEFAULT_INTENSITY, Target
from emotone.engine._erasure import Erasure
from emotone.engine._errors import EmotionError, QueueFullError
from emotone.engine._failures import log_failure, logger
from emotone.engine._gate import Gate
from emotone.engine._locks import Locks
from emotone.engine._place import PlaceSettings
from emotone.engine._policy import Policy
from emotone.engine._protocol import Responder
from emotone.engine._queue import Queue, Ticket
from emotone.engine._rate import Clock
from emotone.engine._records import Chooser, Exchange, parse_choice
from emotone.engine._reply import Reply
from emotone.engine._store import Store


class Engine:
    """Get one from `emotone.bot.open_engine`. Leaving its `async with` finishes the replies in flight."""

    def __init__(self, responder: Responder, store: Store, policy: Policy, clock: Clock = time.time) -> None:
        self._store = store
        self._policy = policy
        self._arrivals = Locks()
        self._queue = Queue(policy.limits)
        self._gate = Gate(policy, self._queue, clock)
        self._care = Care(responder, store, policy, clock)
        self._dialogue = Dialogue(responder, store, self._care, self._queue, policy)
        self._erasure = Erasure(responder, store, self._care, self._queue, policy.history_days)
        self._listening = ExitStack()

    async def __aenter__(self) -> Self:
        await self._erasure.expire()
        self._expiry = asyncio.create_task(self._erasure.expire_hourly())
        for listener in (self._care.hear, self._erasure.hear):
            self._listening.enter_context(self._store.peers.listening(listener))
        return self

    async def __aexit__(self, *_: object) -> None:
        self._gate.stopping = True
        self._expiry.cancel()
        await asyncio.wait([self._expiry])
        with self._listening:
            await self._queue.drain()
        await self._erasure.drain()

    @property
    def queued(self) -> int:
        """How many messages are waiting or being answered."""
        return len(self._queue)

    async def reply(
        self,
        conversation: Conversation,
        text: str,
        *,
        emotion: str | None = None,
        event: str | None = None,
        quoted: str | None = None,
        quotation: str | None = None,
        merge: bool = False,
        on_accept: Callable[[], object] | None = None,
    ) -> Reply:
        """Answer a message. Refusals and failures are replies too; only an unknown `emotion` raises.

        `emotion` holds for this message alone. `event` is the platform's id of the message, by which a redelivery is
        known. `quoted` is a reply of the bot's that the message answers. `quotation` is someone else's words, which
        the user forwarded or is answering: they are never stored, and with them `text` may be empty. With `merge`,
        messages that pile up behind a reply share the next one. `on_accept` is called once the message is queued.
        """
        quoted = _clean(quoted)[: self._policy.limits.message_characters] if quoted else None
        ticket = Ticket(conversation, _clean(text), _parse(emotion), self._deadline(), event, quoted, merge, on_accept)
        ticket.quotation = _clean(quotation or "")[: self._policy.limits.message_characters]
        if self._gate.is_redelivery(ticket):
            return notices.ALREADY_ANSWERED
        return await self._queue.run(ticket, self._answer(ticket))

    async def retry(
        self, conversation: Conversation, *, emotion: str | None = None, on_accept: Callable[[], object] | None = None
    ) -> Reply:
        """Replace the last reply with a different one."""
        ticket = Ticket(conversation, None, _parse(emotion), self._deadline(), on_accept=on_accept)
        return await self._queue.run(ticket, self._answer(ticket))

    async def choose(self, conversation: Conversation, emotion: str, intensity: int = DEFAULT_INTENSITY) -> None:
        """Set the emotion of the conversation's replies, or hand it back to the model with `auto`."""
        choice = parse_choice(emotion, intensity)
        place = await self._store.places.resolve(conversation)
        if isinstance(choice, Target) and not place.allows(choice):
            raise EmotionError(notices.not_allowed(place.allowed).text)
        await self._store.history.set_choice(conversation, choice)

    async def reset(self, conversation: Conversation) -> None:
        """Erase the conversation's text. Its chosen emotion stays, as do the emotions that were read."""
        await self._erasure.reset(conversation)

    async def mood(self, conversation: Conversation) -> list[tuple[float, str]]:
        """The time and emotion of each of the user's messages, anywhere on the platform, oldest first."""
        return await self._store.personal.moods(conversation)

    async def export(self, conversation: Conversation) -> dict[str, object]:
        """All that is kept about the user on the platform, ready for `json.dumps`."""
        return await self._store.personal.export(conversation)

    async def keep_history(self, conversation: Conversation, keep: bool) -> None:
        """Turn the user's history on or off, across the platform. Turning it off erases what is kept."""
        await self._store.personal.set_keep_history(conversation, keep)
        if not keep:
            await self.forget(conversation)

    async def forget(self, conversation: Conversation) -> None:
        """Erase the user across the platform. Returns only once nothing is left; raises StoreError otherwise."""
        await self._forget(conversation, None)

    async def _answer(self, ticket: Ticket) -> Reply:
        conversation = ticket.conversation
        try:
            # Without the lock, a later message could overtake this one while it reads the settings.
            async with self._arrivals[person(conversation)]:
                place = await self._store.places.resolve(conversation)
            if denial := self._gate.check_access(conversation, place):
                return denial
            if not (refusal := self._gate.check_limits(ticket, place)):
                async with self._queue.turn(ticket), self._store.peers.turn(conversation, ticket.deadline):
                    return await self._dialogue.take_turn(ticket, place)
        except TimeoutError:
            logger.warning("A reply missed its deadline. Use a smaller model, or raise limits.deadline_seconds.")
            refusal = notices.TOO_SLOW
        except Exception as error:
            log_failure("answer a message", error)
            refusal = notices.QUEUE_FULL if isinstance(error, QueueFullError) else notices.FAILED
        words = f"{ticket.text or ''}\n{ticket.quotation}".strip()
        crisis = await self._care.screen(conversation, words) if words else None
        return crisis or refusal

    # For the bot's own front ends.

    async def _forget(self, conversation: Conversation, event: str | None) -> None:
        """Spares what reached the inbox after the command's own `event`."""
        await self._queue.drop(conversation)
        async with self._arrivals[person(conversation)]:
            await self._erasure.forget(conversation, event)

    async def _screen(self, conversation: Conversation, text: str) -> Reply | None:
        """The answer to a crisis, in words that were meant for a command and so get no reply."""

        async def look() -> Reply:
            crisis = not await self._denial(conversation) and await self._care.screen(conversation, _clean(text))
            return crisis or notices.DROPPED

        # As a ticket, so that /forget can stop it.
        reply = await self._queue.run(Ticket(conversation, text, None, self._deadline()), look())
        return reply if reply.kind == "crisis" else None

    async def _denial(self, conversation: Conversation, *, as_admin: bool = False) -> Reply | None:
        """Why the bot may not talk to this user here, if so. Admins cannot lock themselves out."""
        place = PlaceSettings() if as_admin else await self._store.places.resolve(conversation)
        return self._gate.check_access(conversation, place)

    async def _target(self, conversation: Conversation) -> tuple[Target | None, Chooser]:
        """The emotion that the next reply will aim for, and who chose it."""
        memory = await self._store.history.recall(conversation)
        return standing_target(memory.choice, await self._store.places.resolve(conversation))

    async def _why(self, conversation: Conversation) -> Exchange | Literal["crisis"] | None:
        """What lay behind the last reply."""
        memory = await self._store.history.recall(conversation)
        last = memory.exchanges[-1] if memory.exchanges else None
        concern = self._care.concern(conversation, memory)
        if concern and (last is None or concern.disclosed_at > last.at):
            return "crisis"
        return last

    async def _move_server(self, platform: str, old: str, new: str) -> None:
        """Carry a group's settings and conversations over to its new id. Repeating it does no harm."""
        await self._store.places.move(platform, old, new)
        access = self._policy.access.get(platform)
        if access and old in access.allowed_servers and new not in access.allowed_servers:
            logger.warning("Group %s is now %s. Add the new id to %s.allowed_servers.", old, new, platform)

    def _deadline(self) -> float:
        return asyncio.get_running_loop().time() + self._policy.limits.deadline_seconds


def _parse(emotion: str | None) -> Target | None:
    return None if emotion is None else Target.parse(emotion)


def _clean(text: str) -> str:
    """JSON can carry a lone surrogate, which neither the tokenizer nor the store accepts."""
    return text.encode(errors="replace").decode().strip()
