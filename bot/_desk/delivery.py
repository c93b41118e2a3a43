"""Sends answers in order, and keeps private ones out of public places."""

import asyncio
import re
import time
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from cachetools import LRUCache

from emotone.bot._commands import COMMANDS
from emotone.bot._outlet import Answer, Outlet
from emotone.engine import MAX_TRACKED, Conversation, Locks, PerMinute, Reply, forget_person, person

_TYPING_SECONDS = 4
_HEAD_START_SECONDS = 2
"""How long the private resources wait for the brief public answer to a disclosure."""
_COMMAND_MENTION = re.compile(rf"(?<![\w/])/({'|'.join(COMMANDS)})\b")
_SENT_PRIVATELY = Answer("I've sent you that in a direct message.")
_ABOUT_A_GROUP = "That is my answer to your command in a group."
_CANNOT_WHISPER = Answer("That's for your eyes only, and I can't message you yet. Open a direct chat with me first.")


class Delivery:
    def __init__(self, command_prefix: str, undelivered: Callable[[Conversation], None]) -> None:
        """`undelivered` is told when a disclosure's resources did not reach the user."""
        self._command_prefix = command_prefix
        self._undelivered = undelivered
        self.on_reply: Callable[[Conversation, Reply], None] = lambda conversation, reply: None
        """Told of each of the Engine's answers, once it is sent."""
        self._order = Locks()
        self._refusals = PerMinute(1, time.monotonic)
        self._sending: dict[asyncio.Task[None], Conversation] = {}
        self._last_replies = LRUCache[Conversation, str](MAX_TRACKED)

    async def send(self, conversation: Conversation, answer: Answer, outlet: Outlet) -> None:
        if answer.quiet and not outlet.is_interaction:
            return
        reply = answer.reply
        if reply and reply.kind == "reply" and reply.first_use and outlet.is_interaction and not conversation.private:
            await self.send(conversation, _without_first_use(answer, reply), outlet)
            await self.send(conversation, Answer(reply.first_use, private=True), outlet)
            return
        answer = self._with_command_names(answer)
        if answer.reply and answer.kind == "crisis":
            await self._send_care(conversation, answer, answer.reply, outlet)
        elif not await self._unless_forgotten(conversation, self._send_in_order(conversation, answer, outlet)):
            return
        if answer.reply:
            self.on_reply(conversation, answer.reply)

    async def send_personal(self, conversation: Conversation, answer: Answer, outlet: Outlet) -> None:
        """Send an answer that only its user may see.

        In a public place it goes to their direct chat, and the place is told so unless the answer is quiet.
        """

        async def whisper() -> None:
            if await outlet.whisper(self._with_command_names(answer)):
                note = _SENT_PRIVATELY
            else:
                note = Answer(answer.receipt) if answer.receipt else _CANNOT_WHISPER
            if not answer.quiet:
                await self._send_in_order(conversation, note, outlet)

        if conversation.private or outlet.is_interaction:
            await self.send(conversation, answer, outlet)
        else:
            await self._unless_forgotten(conversation, whisper())

    async def send_refusal(self, conversation: Conversation, answer: Answer, outlet: Outlet) -> None:
        """Where a place cannot show it to the user alone, it goes to their direct chat, once a minute."""
        if not (conversation.private or outlet.is_interaction):
            aside = replace(answer, footnote=_ABOUT_A_GROUP)
            if not self._refusals.allow(conversation) or await outlet.whisper(aside):
                return
        await self.send(conversation, answer, outlet)

    def forget(self, user: Conversation) -> None:
        """Also stops the user's answers that are still waiting to go out."""
        forget_person(self._last_replies, user)
        for task, conversation in self._sending.items():
            if person(conversation) == person(user):
                task.cancel()

    def forget_last_replies(self) -> None:
        self._last_replies.clear()

    async def _unless_forgotten(self, conversation: Conversation, sending: Coroutine[None, None, None]) -> bool:
        """Return whether it was sent."""
        task = asyncio.create_task(sending)
        self._sending[task] = conversation
        try:
            await asyncio.wait([task])
        finally:
            task.cancel()
            del self._sending[task]
        if not task.cancelled():
            task.result()
        return not task.cancelled()

    async def _send_in_order(self, conversation: Conversation, answer: Answer, outlet: Outlet) -> None:
        # A send that waits out a rate limit holds back this conversation's later answers, and no others.
        async with self._order[conversation]:
            last = self._last_replies.get(conversation)
            if answer.reply and answer.reply.replaces and last and await outlet.edit(last, answer):
                return
            if answer.kind == "reply":
                # If this send fails, a /retry of it must not overwrite the reply before.
                self._last_replies.pop(conversation, None)
            sent = await outlet.send(answer)
            if answer.kind == "reply":
                self._last_replies[conversation] = sent or ""

    async def _send_care(self, conversation: Conversation, answer: Answer, reply: Reply, outlet: Outlet) -> None:
        """Send a crisis answer at once, ahead of any others. /forget does not cancel it."""

        async def give_resources() -> None:
            try:
                if conversation.private:
                    await outlet.send(answer)
                    return
                full = Answer(reply.private_text, "crisis") if reply.private_text else answer
                if not await outlet.whisper(replace(full, private=True)):
                    await outlet.send(Answer(reply.resources, "crisis"))
            except BaseException:
                self._undelivered(conversation)
                raise

        if not reply.private_text:
            await give_resources()
            return
        brief = asyncio.create_task(outlet.send(answer))
        try:
            await asyncio.wait([brief], timeout=_HEAD_START_SECONDS)
            await give_resources()
            await brief
        finally:
            brief.cancel()
            await asyncio.gather(brief, return_exceptions=True)

    def _with_command_names(self, answer: Answer) -> Answer:
        """Inside a host bot, /help is called something like /emotone help."""

        def rename(text: str) -> str:
            return _COMMAND_MENTION.sub(lambda found: self._command_prefix + found[1], text)

        text = answer.text if answer.kind == "reply" else rename(answer.text)
        return replace(answer, text=text, footnote=rename(answer.footnote))


def _without_first_use(answer: Answer, reply: Reply) -> Answer:
    footnote = answer.footnote.replace(reply.first_use or "", "").strip()
    return replace(answer, footnote=footnote, reply=replace(reply, first_use=None))


@contextmanager
def typing(outlet: Outlet) -> Iterator[Callable[[], None]]:
    """Yield a function that shows "typing" from its call until the block ends."""
    tasks: list[asyncio.Task[None]] = []

    async def keep_typing() -> None:
        with suppress(Exception):  # Any failure here will recur, and be logged, when the reply is sent.
            while True:
                await outlet.typing()
                await asyncio.sleep(_TYPING_SECONDS)

    try:
        yield lambda: tasks.append(asyncio.create_task(keep_typing()))
    finally:
        for task in tasks:
            task.cancel()
