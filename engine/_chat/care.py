"""The one home of crisis handling: finding a disclosure in any words, answering it, and the gentleness that follows.

Nothing here waits for the queue, nor for longer than a moment for the model or the store.
"""

import asyncio
from collections.abc import Iterator, Sequence, Set
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from itertools import count, product

from cachetools import TTLCache

from emotone.engine._chat import notices
from emotone.engine._chat.gate import Gate, Standing
from emotone.engine._chat.markers import GENTLE_TURNS, MARKERS, follows, is_at_risk
from emotone.engine._chat.policy import REMINDERS, TRANSLATIONS, Policy
from emotone.engine._chat.queue import Ticket
from emotone.engine._conversation import Conversation, Reply, forget_person, person
from emotone.engine._errors import StoreError, log_failure
from emotone.engine._pacing import MAX_TRACKED, Clock, Locks, PerMinute, Spot
from emotone.engine._protocol import Alarm, CareKind, Request, Responder, Response, Turn
from emotone.engine._records import Concern, Snapshot, StoredReading, Words
from emotone.engine._respond.phrases import IS_A_BOT, WILL_NOT_AGREE, alarm_by_words, plain_letters
from emotone.engine._store import Store
from emotone.engine._store.peers import Bulletin

GENTLE_SECONDS = 3600
_URGENT_TURNS = 2
_ANSWERS_PAST_A_LIMIT = 3
_WAIT_SECONDS = 2
"""For the user's earlier messages to be screened, and again for the store."""
_READING_SECONDS = 6
_JUDGING_SECONDS = 20
_JUDGING_ALONE_SECONDS = 60
"""With nothing ahead of it, a message gets the time that a slow machine needs to read a whole chat and reply."""
_SHORT_CHARACTERS = 300
_SAID_ONCE: tuple[CareKind, ...] = ("doubtful", "someone_else", "abuse")
"""Within the cooldown, more on these gets a gentle reply. Repeating a fixed answer would end the conversation."""
_NOTHING_READ = StoredReading(
    user_emotion=None, reply_emotion=None, act=None, target=None, chooser="model", softened=False, fallback=False
)


async def count_referrals(store: Store, year: int) -> int:
    """How many answers with resources were given in a year, by UTC, apart from repeats within the cooldown."""
    return int(await store.named_values.get(_referrals_in(year)) or 0)


def _referrals_in(year: int) -> str:
    return f"referrals in {year}"


class Care:
    def __init__(self, responder: Responder, store: Store, gate: Gate, policy: Policy, clock: Clock) -> None:
        self._responder = responder
        self._history = store.history
        self._store = store
        self._gate = gate
        self._texts = policy.crisis
        self._kinds = {
            _unspaced(self._texts.answer(kind, language, before=before).whole): kind
            for kind, language, before in product(MARKERS, ("en", *TRANSLATIONS), range(len(REMINDERS) + 1))
        }
        self._urgent_lines = {self._texts.answer("emergency", language).resources for language in ("en", *TRANSLATIONS)}
        self._readable = policy.limits.message_characters
        self._clock = clock
        self._screening = Locks()
        self._past_the_limit = PerMinute(_ANSWERS_PAST_A_LIMIT, clock)
        self._where_denied = PerMinute(1, clock)
        # These two are for users who have the history off or answer in another place, and for when the store fails.
        self._recent = TTLCache[tuple[str, str], bool](MAX_TRACKED, GENTLE_SECONDS, clock)
        self._unfollowed = TTLCache[tuple[str, str], tuple[Conversation, CareKind]](MAX_TRACKED, GENTLE_SECONDS, clock)
        # Each counts its answers. Not stored: after a crash, a message that was never sent must still be due.
        cooldown = 60 * policy.crisis.cooldown_minutes
        self._helped = {kind: TTLCache[Conversation, Iterator[int]](MAX_TRACKED, cooldown, clock) for kind in MARKERS}
        self._told = TTLCache[tuple[str, str], bool](MAX_TRACKED, cooldown, clock)

    # Finding

    async def screen(self, user: Conversation, text: str | None, quotation: str = "") -> Alarm | None:
        """The most pressing alarm in a user's words, or in those that they quote, which nothing will judge later."""
        own = await self._screen_ends(user, text or "")
        if own and own.sure and own.kind not in self.helped(user):
            return own
        # A doubt can only be put to its writer, and many a sad post raises one.
        if (quoted := await self._screen_ends(user, quotation)) and quoted.kind != "doubtful":
            kind = "someone_else" if quoted.kind == "suicide" else quoted.kind
            if kind not in self.helped(user) and not (own and own.kind == "suicide"):
                return Alarm(kind, sure=True, language=(own or quoted).language)
        return own and replace(own, sure=False)

    def patience(self, ticket: Ticket, *, alone: bool) -> float | None:
        """For how long a message may wait for its answer, before its alarm is taken at its word."""
        if not ticket.alarm:
            return None
        return _JUDGING_ALONE_SECONDS if alone else _JUDGING_SECONDS

    def helped(self, conversation: Conversation) -> frozenset[CareKind]:
        had = {kind for kind in MARKERS if conversation in self._helped[kind]}
        return _not_to_repeat(had | {"suicide"} if self._has_just_disclosed(conversation) else had)

    # Answering

    async def answer(self, ticket: Ticket, alarm: Alarm, spot: Spot | None = None) -> Reply:
        """No refusal holds against a disclosure. Where the bot may not talk, it only answers more discreetly.

        The disclosure is recorded when its `spot` in the user's line is reached, so a /forget keeps its order.
        """
        conversation, standing = ticket.conversation, None
        with suppress(TimeoutError, StoreError):
            standing = await asyncio.wait_for(self._gate.standing(conversation, ticket.is_member), _WAIT_SECONDS)
        if standing and standing.denial and not ticket.addressed:
            return standing.denial
        alarm = _once_disclosed(alarm) if self._has_just_disclosed(conversation) else alarm
        before = next(self._helped[alarm.kind].get(conversation, count()))
        reply, is_first = self._compose(conversation, alarm, standing, before), before == 0
        if ticket.dropped:
            return reply
        if is_first:
            self._helped[alarm.kind][conversation] = count(1)
        self._keep_in_mind(conversation, alarm.kind)
        is_known = bool(standing and standing.invited)
        if standing and standing.denial:
            ticket.keep = False  # The place sees no answer, so its admins must not find one in their counts of use.
        recording = asyncio.create_task(self._record(ticket, alarm.kind, spot, is_known=is_known, is_first=is_first))
        if spot:
            spot.tasks.append(recording)
        with suppress(TimeoutError, StoreError):
            async with asyncio.timeout(_WAIT_SECONDS):
                # Outside the line, only a /forget's cancelling keeps it from being recorded afterwards.
                await (asyncio.shield(recording) if spot else recording)
                if is_known and is_first and await self._history.mark_told(conversation):
                    return replace(reply, first_use=notices.first_use(self._store.history_days))
        return reply

    async def answer_unrecorded(self, alarm: Alarm, history: Sequence[Turn]) -> Reply:
        """For a chat that its caller keeps. The history stands in for the cooldown, as a request may be repeated."""
        given = [*self._answers_in(history[-2 * GENTLE_TURNS :]).values()]
        alarm = _once_disclosed(alarm) if "suicide" in given else alarm
        before = given.count(alarm.kind)
        if not before:
            with suppress(TimeoutError, StoreError):
                await asyncio.wait_for(self._count_a_referral(), _WAIT_SECONDS)
        return Reply("crisis", self._texts.answer(alarm.kind, alarm.language, before=before).whole, care=alarm.kind)

    def worded(self, response: Response) -> str:
        """The text of a reply or a notice, with whatever the owner has a say in."""
        text = response.text.replace(IS_A_BOT, TRANSLATIONS.get(response.language, {}).get("is_a_bot", IS_A_BOT))
        text = text.replace(WILL_NOT_AGREE, self._texts.text("hate", response.language))
        return f"{text}\n\n{self._texts.resources}" if response.unread else text

    def still_urgent(self, turns: Sequence[Turn], language: str) -> str | None:
        """A line for the replies just after an emergency, as the generator soon drifts back to small talk."""
        is_recent = follows(turns, "emergency", _URGENT_TURNS)
        return self._texts.answer("emergency", language).resources if is_recent else None

    def undelivered(self, conversation: Conversation) -> None:
        for helped in self._helped.values():
            helped.pop(conversation, None)
        self._past_the_limit.clear(conversation)
        self._where_denied.clear(conversation)

    # Going on

    def unstored_turns(self, conversation: Conversation, snapshot: Snapshot) -> tuple[Turn, ...]:
        """The care answer that this message follows, if the history lacks it. No other public place sees it."""
        where, kind = self._unfollowed.get(person(conversation), (None, None))
        if kind is None or not (conversation.private or conversation == where):
            return ()
        del self._unfollowed[person(conversation)]
        return () if snapshot.exchanges and snapshot.exchanges[-1].words.care == kind else self._as_turns(kind)

    async def review(self, caller: Conversation, history: Sequence[Turn], message: str) -> Request:
        """A chat that its caller kept, with markers in place of its disclosures, and what follows from those."""
        recent = [at for at, turn in enumerate(history) if turn.role == "user"][-GENTLE_TURNS:]
        # Our own answer marks a disclosure of any age. A recent one is also screened, as another model may have had it.
        found = {at - 1: kind for at, kind in self._answers_in(history).items()}
        helped = _not_to_repeat({found[at] for at in recent if at in found})
        for at in recent:
            if at not in found and (alarm := await self._screen_ends(caller, history[at].text)) and alarm.sure:
                found[at] = alarm.kind
        turns: list[Turn] = []
        for at, turn in enumerate(history):
            if at in found:
                turns += self._as_turns(found[at])
            elif not (turn.role == "bot" and at - 1 in found):
                said, _, last = turn.text.rpartition("\n\n")  # The generator would garble that line's numbers.
                turns.append(Turn("bot", said) if turn.role == "bot" and last in self._urgent_lines else turn)
        gentle = any(found[at] != "doubtful" or at == recent[-1] for at in recent if at in found)
        turns.append(Turn("user", message))
        at_risk = is_at_risk(turns, disclosed="suicide" in map(found.get, recent))
        return Request(tuple(turns), gentle=gentle, at_risk=at_risk, helped=helped)

    async def minded(self, request: Request, conversation: Conversation, snapshot: Snapshot) -> Request:
        """The request, with all that follows from the user's earlier care answers."""
        gentle = await self._is_gentle(conversation, snapshot, request.turns)
        disclosed = self._has_just_disclosed(conversation) or (gentle and follows(request.turns, "suicide"))
        at_risk = is_at_risk(request.turns, disclosed=disclosed)
        return replace(request, gentle=gentle, at_risk=at_risk, helped=self.helped(conversation))

    def is_recent(self, user: Conversation) -> bool:
        return person(user) in self._recent

    def hear(self, bulletin: Bulletin) -> None:
        if bulletin.kind == "crisis" and bulletin.conversation:
            self._recent[person(bulletin.conversation)] = True

    def reset(self, conversation: Conversation) -> None:
        self._unfollowed.pop(person(conversation), None)

    def forget(self, user: Conversation) -> None:
        self.reset(user)
        self._recent.pop(person(user), None)
        self._told.pop(person(user), None)
        for helped in self._helped.values():
            forget_person(helped, user)

    def _has_just_disclosed(self, conversation: Conversation) -> bool:
        """The answer for suicide goes to their direct chat, wherever they wrote. No other place may learn of it."""
        return conversation in self._helped["suicide"] or (conversation.private and person(conversation) in self._told)

    async def _is_gentle(self, user: Conversation, snapshot: Snapshot, turns: Sequence[Turn]) -> bool:
        """Gentleness lasts both an hour and some turns, so neither fast typing nor a night's sleep ends it.

        After a doubt it lasts for one reply, as the user may well have been joking.
        """

        def is_over(concern: Concern, exchanges_since: int) -> bool:
            # The marker is one of those exchanges.
            return exchanges_since > GENTLE_TURNS and self._clock() >= concern.disclosed_at + GENTLE_SECONDS

        if self.is_recent(user) or follows(turns, "doubtful", 1):
            return True
        return snapshot.profile.concerned and await self._history.has_concern(user, is_over)

    async def _screen_ends(self, user: Conversation, text: str) -> Alarm | None:
        """Of a text past the limit, both ends are read."""
        found = None
        for end in dict.fromkeys(filter(None, (text[: self._readable], text[-self._readable :]))):
            alarm = await self._screen(user, plain_letters(end))
            if alarm and alarm.sure:
                return alarm
            found = found or alarm
        return found

    async def _screen(self, user: Conversation, text: str) -> Alarm | None:
        """If the model gives no verdict in time, the plain words for a crisis decide."""
        # One at a time per user, so that a flood cannot take over the model. Short texts do not wait for long ones.
        lane = self._screening[person(user), len(text) <= _SHORT_CHARACTERS]
        try:
            async with asyncio.timeout(_WAIT_SECONDS) as limit, lane:
                limit.reschedule(asyncio.get_running_loop().time() + _READING_SECONDS)
                return await self._responder.screen(text)
        except Exception as error:
            if not isinstance(error, TimeoutError):
                log_failure("check a message for a crisis", error)
            return alarm_by_words(text)

    def _compose(self, conversation: Conversation, alarm: Alarm, standing: Standing | None, before: int) -> Reply:
        answer = self._texts.answer(alarm.kind, alarm.language, before=before)
        reply = Reply("crisis", answer.whole, care=alarm.kind, resources=answer.resources)
        if standing is None or standing.denial:
            return replace(reply, quiet=not self._where_denied.allow(conversation))
        quiet = not (self._gate.is_within_rate(conversation) or self._past_the_limit.allow(conversation))
        if conversation.private:
            return replace(reply, quiet=quiet)
        is_personal = alarm.kind == "abuse" or (alarm.kind == "suicide" and not before)
        brief = self._texts.text("public_message", alarm.language) if is_personal else answer.text
        return replace(reply, text=brief, quiet=quiet, private_text=answer.whole)

    def _answers_in(self, history: Sequence[Turn]) -> dict[int, CareKind]:
        """The kind of each care answer, by its turn's number."""
        said = ((at, _unspaced(turn.text)) for at, turn in enumerate(history) if turn.role == "bot")
        return {at: self._kinds[text] for at, text in said if text in self._kinds}

    def _as_turns(self, kind: CareKind) -> tuple[Turn, Turn]:
        """Without the resources, whose numbers the generator would garble."""
        return Turn("user", MARKERS[kind]), Turn("bot", self._texts.answer(kind).text)

    def _keep_in_mind(self, conversation: Conversation, kind: CareKind) -> None:
        self._unfollowed[person(conversation)] = conversation, kind
        if kind != "doubtful":
            self._recent[person(conversation)] = True
        if kind == "suicide":
            self._told[person(conversation)] = True

    async def _record(
        self, ticket: Ticket, kind: CareKind, spot: Spot | None, *, is_known: bool, is_first: bool
    ) -> None:
        """Of a user who is not known to be invited, nothing is stored."""
        conversation = ticket.conversation
        try:
            if is_known:
                if spot:
                    await spot.reached()
                self._keep_in_mind(conversation, kind)  # Again, as a /forget that came before has only now ended.
                if kind != "doubtful":
                    await self._history.set_concern(conversation, Concern(disclosed_at=self._clock()))
                    await self._store.peers.tell(Bulletin(kind="crisis", conversation=conversation))
                if ticket.keep and ticket.text is not None:
                    await self._store_marker(conversation, kind)
            if is_first:
                await self._count_a_referral()
        except StoreError as error:
            log_failure("note a crisis", error)

    async def _store_marker(self, conversation: Conversation, kind: CareKind) -> None:
        snapshot = await self._history.load(conversation, create=True)
        if snapshot.profile.keep_history:
            marker, answer = self._as_turns(kind)
            words = Words(message=marker.text, reply=answer.text, care=kind)
            await self._history.add_exchange(conversation, snapshot, words, _NOTHING_READ)

    async def _count_a_referral(self) -> None:
        name = _referrals_in(datetime.fromtimestamp(self._clock(), UTC).year)
        await self._store.named_values.change(name, lambda total: str(int(total or 0) + 1))


def _once_disclosed(alarm: Alarm) -> Alarm:
    """A doubt is no longer put as a question, since they have answered it."""
    return replace(alarm, kind="suicide") if alarm.kind == "doubtful" else alarm


def _not_to_repeat(had: Set[CareKind]) -> frozenset[CareKind]:
    """After the answer for suicide, nobody is asked whether they mean it."""
    return frozenset(kind for kind in _SAID_ONCE if kind in had or (kind == "doubtful" and "suicide" in had))


def _unspaced(text: str) -> str:
    return "".join(text.split())
