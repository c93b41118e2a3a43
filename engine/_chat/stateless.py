"""Work that leaves no trace: reading a message, and answering a chat whose history the caller keeps.

Only the count of referrals reaches the store, and no request has a cache key, so the model keeps no prefix of it.
"""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from emotone.engine._chat import notices
from emotone.engine._chat.care import Care
from emotone.engine._chat.dialogue import reply_of
from emotone.engine._chat.lore import Lore, links_in
from emotone.engine._chat.markers import MARKERS, is_at_risk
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
    def __init__(self, responder: Responder, care: Care, policy: Policy) -> None:
        self._responder = responder
        self._care = care
        self._limits = policy.limits
        self._owners_persona = policy.persona_for(None).prompt
        self._lore = Lore(policy.graph)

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
            earlier = await self._care.review(ticket.conversation, history)
            previous = next((turn.text for turn in reversed(earlier.turns) if turn.role == "user"), "")
            lore = await self._lore.about(ticket.text or "", "" if previous in MARKERS.values() else previous, None)
            turns = (*earlier.turns, Turn("user", ticket.text or ""))
            request = replace(
                earlier,
                turns=turns,
                at_risk=is_at_risk(turns, disclosed=earlier.at_risk),
                target=ticket.target,
                avoid=transcript.rejected,
                seed=transcript.seed,
                persona=transcript.persona or self._owners_persona,
                notes=tuple(excerpt.text for excerpt in lore),
                links=links_in(lore),
            )
            response = await self._responder.respond(request)
        if response.kind == "crisis":
            answer = await self._care.answer_unrecorded(response.alarm, history)
            return replace(answer, user_emotion=response.user_emotion)
        return reply_of(response, self._care)
