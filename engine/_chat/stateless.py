"""Work that leaves no trace: reading a message, and answering a chat whose history the caller keeps.

Only the count of referrals reaches the store, and no request has a cache key, so the model keeps no prefix of it.
"""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from emotone.engine._chat import notices
from emotone.engine._chat.care import Care
from emotone.engine._chat.dialogue import reply_of
from emotone.engine._chat.lore import Lore
from emotone.engine._chat.markers import MARKERS
from emotone.engine._chat.notes import with_notes
from emotone.engine._chat.policy import Policy
from emotone.engine._chat.queue import Ticket
from emotone.engine._conversation import Reply
from emotone.engine._errors import EmotoneError, ModelError
from emotone.engine._protocol import CareKind, Request, Responder, Turn, newest_turns

_LONGEST_CARE_ANSWER = 6000
"""A care answer that was cut short in the history would not be recognised."""


@dataclass(frozen=True)
class MessageReading:
    """What `Engine.read` finds in a message."""

    emotion: str | None = None
    act: str | None = None
    care: CareKind | None = None


@dataclass(frozen=True)
class Transcript:
    """A whole chat, as its caller keeps it."""

    history: Sequence[Turn]
    message: str = field(repr=False)
    persona: str = field(default="", repr=False)
    rejected: tuple[str, ...] = field(default=(), repr=False)
    """Replies that the message has had already."""
    seed: int | None = None


class Stateless:
    def __init__(self, responder: Responder, care: Care, lore: Lore, policy: Policy) -> None:
        self._responder = responder
        self._care = care
        self._limits = policy.limits
        self._owners_persona = policy.persona_for(None).prompt
        self._lore = lore

    async def read(self, text: str) -> MessageReading:
        if not text:
            return MessageReading()
        if len(text) > self._limits.message_characters:
            raise EmotoneError(notices.too_long(self._limits.message_characters).text)
        try:
            async with asyncio.timeout(self._limits.deadline_seconds):
                response = await self._responder.respond(Request((Turn("user", text),), read_only=True))
        except TimeoutError:
            raise ModelError("The model took too long. Read fewer at once, or raise limits.deadline_seconds.") from None
        return MessageReading(response.user_emotion, response.act, response.care)

    async def take_turn(self, ticket: Ticket, transcript: Transcript) -> Reply:
        limit = self._limits.message_characters
        most = {"user": limit, "bot": max(limit, _LONGEST_CARE_ANSWER)}
        history = newest_turns([replace(turn, text=turn.text[: most[turn.role]]) for turn in transcript.history])
        async with asyncio.timeout_at(ticket.deadline):
            request = await self._care.review(ticket.conversation, history, ticket.text or "")
            previous = next((turn.text for turn in reversed(request.turns[:-1]) if turn.role == "user"), "")
            lore = await self._lore.about(ticket.text or "", "" if previous in MARKERS.values() else previous, None)
            request = replace(
                with_notes(request, lore, ()),
                target=ticket.target,
                avoid=transcript.rejected,
                seed=transcript.seed,
                persona=transcript.persona or self._owners_persona,
            )
            response = await self._responder.respond(request)
        if response.kind == "crisis":
            answer = await self._care.answer_unrecorded(response.alarm, history)
            return replace(answer, user_emotion=response.user_emotion)
        reply = reply_of(response, self._care)
        urgent = self._care.still_urgent(request.turns, response.language) if reply.kind == "reply" else None
        return replace(reply, reminder=urgent)
