"""Gets an answer to its user: in order, in the right place, and only to the right eyes."""

import asyncio
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from cachetools import LRUCache

from emotone.bot._commands import COMMANDS
from emotone.bot._outlet import Answer, Outlet
from emotone.engine._conversation import Conversation, person
from emotone.engine._locks import Locks
from emotone.engine._rate import MAX_TRACKED

_TYPING_SECONDS = 4
_COMMAND_MENTION = re.compile(rf"(?<![\w/])/({'|'.join(COMMANDS)})\b")
_SENT_PRIVATELY = Answer("I've sent you that in a direct message.")
_CANNOT_WHISPER = Answer("That's for your eyes only, and I can't message you yet. Open a direct chat with me first.")


class Delivery:
    def __init__(self, resources: str, command_prefix: str) -> None:
        self._resources = Answer(resources, "crisis")
        self._command_prefix = command_prefix
        self._order = Locks()
        self._last_replies = LRUCache[Conversation, str](MAX_TRACKED)

    async def send(self, conversation: Conversation, answer: Answer, outlet: Outlet, *, in_place: bool = False) -> None:
        if answer.quiet and not outlet.is_interaction:
            return
        answer = self._with_command_names(answer)
        # A send that waits out a rate limit holds back this conversation's later answers, and no others.
        async with self._order[conversation]:
            last = self._last_replies.get(conversation)
            if in_place and answer.kind == "reply" and last and await outlet.edit(last, answer):
                return
            if answer.kind == "reply":
                # If this send fails, a /retry of it must not overwrite the reply before.
                self._last_replies.pop(conversation, None)
            try:
                sent = await outlet.send(answer)
            finally:
                # Crisis resources go out even where the bot may not post.
                await self._send_resources(answer, outlet)
            if answer.kind == "reply":
                self._last_replies[conversation] = sent or ""

    async def send_personal(self, conversation: Conversation, answer: Answer, outlet: Outlet) -> None:
        if not conversation.private and not outlet.is_interaction:
            answer = _SENT_PRIVATELY if await outlet.whisper(self._with_command_names(answer)) else _CANNOT_WHISPER
        await self.send(conversation, answer, outlet)

    def forget(self, conversation: Conversation) -> None:
        for known in [known for known in self._last_replies if person(known) == person(conversation)]:
            del self._last_replies[known]

    def forget_all(self) -> None:
        self._last_replies.clear()

    async def _send_resources(self, answer: Answer, outlet: Outlet) -> None:
        text = answer.reply and answer.reply.private_text
        if text and not await outlet.whisper(Answer(text, "crisis", private=True)):
            await outlet.send(self._resources)

    def _with_command_names(self, answer: Answer) -> Answer:
        """Inside a host bot, /help is called something like /emotone help."""

        def rename(text: str) -> str:
            return _COMMAND_MENTION.sub(lambda found: self._command_prefix + found[1], text)

        text = answer.text if answer.kind == "reply" else rename(answer.text)
        return replace(answer, text=text, footnote=rename(answer.footnote))


@contextmanager
def typing(outlet: Outlet) -> Iterator[Callable[[], None]]:
    """Yield a function that shows "typing" from its call until the block ends."""
    tasks: list[asyncio.Task[None]] = []

    async def keep_typing() -> None:
        with suppress(Exception):  # Whatever stops this is reported when the reply is sent.
            while True:
                await outlet.typing()
                await asyncio.sleep(_TYPING_SECONDS)

    try:
        yield lambda: tasks.append(asyncio.create_task(keep_typing()))
    finally:
        for task in tasks:
            task.cancel()
