"""The one home of crisis handling: finding a disclosure in any words, answering it, and the gentleness that follows.

Nothing here waits for the queue, nor for longer than a moment for the model or the store.
"""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from cachetools import TTLCache

from emotone.engine._chat import notices
from emotone.engine._chat.gate import Gate, Standing
from emotone.engine._chat.policy import Policy
from emotone.engine._chat.queue import Ticket
from emotone.engine._conversation import Conversation, Reply, forget_person, person
from emotone.engine._errors import StoreError, log_failure
from emotone.engine._pacing import MAX_TRACKED, Clock, Locks, PerMinute, Spot
from emotone.engine._protocol import Responder, Turn
from emotone.engine._records import Concern, Profile
from emotone.engine._respond.phrases import names_a_crisis, plain_letters
from emotone.engine._store import Store
from emotone.engine._store.peers import Bulletin

GENTLE_TURNS = 5
GENTLE_SECONDS = 3600
_ANSWERS_PAST_A_LIMIT = 3
_WAIT_SECONDS = 2
"""How long a crisis check waits for the user's earlier ones, and how long its answer waits for the store."""
_READING_SECONDS = 6
_SHORT_CHARACTERS = 300


class Care:
    def __init__(self, responder: Responder, store: Store, gate: Gate, policy: Policy, clock: Clock) -> None:
        self._responder = responder
        self._history = store.history
        self._store = store
        self._gate = gate
        self._texts = policy.crisis
        self._readable = policy.limits.message_characters
        self._clock = clock
        self._screening = Locks()
        self._past_the_limit = PerMinute(_ANSWERS_PAST_A_LIMIT, clock)
        self._where_denied = PerMinute(1, clock)
        # Recent disclosures are also kept in memory, in case the user's history is off or the store fails.
        self._recent = TTLCache[tuple[str, str], bool](MAX_TRACKED, GENTLE_SECONDS, clock)
        # Who has had the full message. It is not stored, so one that a crash kept from being sent is given again.
        self._helped = TTLCache[Conversation, bool](MAX_TRACKED, 60 * policy.crisis.cooldown_minutes, clock)

    async def finds_a_disclosure(self, conversation: Conversation, *texts: str | None) -> bool:
        """Whether any of the texts discloses a crisis. A text past the length limit has its start and its end read."""
        ends = (end for text in texts if text for end in (text[: self._readable], text[-self._readable :]))
        for end in dict.fromkeys(ends):
            if await self._discloses(conversation, plain_letters(end)):
                return True
        return False

    async def answer(self, ticket: Ticket, spot: Spot | None = None) -> Reply:
        """No refusal holds against a disclosure. Where the bot may not talk, it only answers more discreetly.

        The disclosure is recorded when its `spot` in the user's line is reached, so a /forget keeps its order.
        """
        conversation, standing = ticket.conversation, None
        with suppress(TimeoutError, StoreError):
            standing = await asyncio.wait_for(self._gate.standing(conversation, ticket.is_member), _WAIT_SECONDS)
        if standing and standing.denial and not ticket.addressed:
            return standing.denial
        is_first = conversation not in self._helped
        if is_first:
            self._helped[conversation] = True
        reply = self._compose(conversation, standing, is_first=is_first)
        self._recent[person(conversation)] = True
        if not (standing and standing.invited):
            return reply
        recording = asyncio.create_task(self._record(conversation, spot))
        if spot:
            spot.tasks.append(recording)
        with suppress(TimeoutError, StoreError):
            async with asyncio.timeout(_WAIT_SECONDS):
                await asyncio.shield(recording)
                if is_first and await self._history.mark_told(conversation):
                    return replace(reply, first_use=notices.first_use(self._store.history_days))
        return reply

    def unrecorded_answer(self) -> Reply:
        """For a chat of which nothing is kept. No cooldown applies, as a client may repeat a request that was lost."""
        return Reply("crisis", self.with_resources(self._texts.message))

    async def review(self, caller: Conversation, history: Sequence[Turn]) -> tuple[list[Turn], bool]:
        """A history that its caller kept, without its disclosures and their answers; and whether one was recent."""
        asked = [at for at, turn in enumerate(history) if turn.role == "user"]
        answer, recent = self.unrecorded_answer().text.split(), asked[-GENTLE_TURNS:]
        # Our own answer marks a disclosure of any age. A recent one is also screened, as another model may have had it.
        found = {at - 1 for at, turn in enumerate(history) if turn.role == "bot" and turn.text.split() == answer}
        found |= {at for at in recent if at not in found and await self.finds_a_disclosure(caller, history[at].text)}
        kept = [
            turn for at, turn in enumerate(history) if not (at in found or (turn.role == "bot" and at - 1 in found))
        ]
        return kept, not found.isdisjoint(recent)

    def undelivered(self, conversation: Conversation) -> None:
        self._helped.pop(conversation, None)
        self._past_the_limit.clear(conversation)
        self._where_denied.clear(conversation)

    def with_resources(self, text: str) -> str:
        return f"{text}\n\n{self._texts.resources}"

    def is_recent(self, user: Conversation) -> bool:
        return person(user) in self._recent

    async def is_gentle(self, user: Conversation, profile: Profile) -> bool:
        """Whether replies must be gentle.

        After a disclosure they are, until both an hour and some turns have passed.
        """

        def is_over(concern: Concern, turns_since: int) -> bool:
            return turns_since >= GENTLE_TURNS and self._clock() >= concern.disclosed_at + GENTLE_SECONDS

        return self.is_recent(user) or (profile.concerned and await self._history.has_concern(user, is_over))

    def hear(self, bulletin: Bulletin) -> None:
        if bulletin.kind == "crisis" and bulletin.conversation:
            self._recent[person(bulletin.conversation)] = True

    def forget(self, user: Conversation) -> None:
        self._recent.pop(person(user), None)
        forget_person(self._helped, user)

    async def _discloses(self, user: Conversation, text: str) -> bool:
        """If the model gives no verdict in time, the plain words for a crisis decide."""
        # One at a time per user, so that a flood cannot take over the model. Short texts do not wait for long ones.
        lane = self._screening[person(user), len(text) <= _SHORT_CHARACTERS]
        try:
            async with asyncio.timeout(_WAIT_SECONDS) as limit, lane:
                limit.reschedule(asyncio.get_running_loop().time() + _READING_SECONDS)
                return await self._responder.is_crisis(text)
        except Exception as error:
            if not isinstance(error, TimeoutError):
                log_failure("check a message for a crisis", error)
            return names_a_crisis(text)

    def _compose(self, conversation: Conversation, standing: Standing | None, *, is_first: bool) -> Reply:
        """The full message, or within its cooldown a reminder. Both hold the resources."""
        text = self.with_resources(self._texts.message if is_first else self._texts.reminder)
        if standing is None or standing.denial:
            return Reply("crisis", text, quiet=not self._where_denied.allow(conversation))
        quiet = not (self._gate.is_within_rate(conversation) or self._past_the_limit.allow(conversation))
        if conversation.private:
            return Reply("crisis", text, quiet=quiet)
        brief = self._texts.public_message if is_first else self._texts.reminder
        return Reply("crisis", brief, quiet=quiet, private_text=text)

    async def _record(self, conversation: Conversation, spot: Spot | None) -> None:
        if spot:
            await spot.reached()
        self._recent[person(conversation)] = True  # Set again, in case an earlier /forget has just cleared it.
        try:
            await self._history.set_concern(conversation, Concern(disclosed_at=self._clock()))
            await self._store.peers.tell(Bulletin(kind="crisis", conversation=conversation))
        except StoreError as error:
            log_failure("note a crisis", error)
