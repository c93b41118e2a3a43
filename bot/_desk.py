"""The Desk: where every front end hands in its messages, commands and button presses."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

from emotone.bot._answers import is_remove, present, read_action
from emotone.bot._command_rate import CommandRate
from emotone.bot._commands import COMMANDS, unknown_command
from emotone.bot._commands._declaration import Call, Command, CommandError
from emotone.bot._commands._parsing import parse_arguments
from emotone.bot._config import Config
from emotone.bot._delivery import Delivery, typing
from emotone.bot._outlet import FOOTNOTE_BREAK, Answer, Message, Outlet
from emotone.engine import _notices as notices
from emotone.engine._conversation import Conversation, person
from emotone.engine._engine import Engine
from emotone.engine._errors import EmotionError
from emotone.engine._failures import log_failure
from emotone.engine._locks import Locks
from emotone.engine._protocol import LocalResponder
from emotone.engine._responding.phrases import NAMES_A_CRISIS
from emotone.engine._store import Store
from emotone.engine._store._peers import News

if TYPE_CHECKING:
    from emotone.engine._remote.responder import RemoteResponder

Arguments = str | Mapping[str, object]
"""What was typed after a command's name, or its options by name."""

_SENTENCE_WORDS = 3
_WORDS_ONLY = Answer("I can only read words, not pictures, stickers or recordings. Tell me about it?")
_WITHHELD = Answer("I wasn't shown the words of that message. Mention me in it (me, not my role), or use /chat.")


class Desk:
    """Call it from one task per event, started in order of arrival. Its handlers log failures and never raise."""

    def __init__(
        self,
        engine: Engine,
        store: Store,
        config: Config,
        command_prefix: str = "/",
        workers: "RemoteResponder | None" = None,
        model: LocalResponder | None = None,
    ) -> None:
        self.engine = engine
        self.store = store
        self.config = config
        self.workers = workers
        self.model = model
        self.on_answer: Callable[[str, str, float], None] = lambda platform, kind, seconds: None
        self._delivery = Delivery(config.crisis.resources, command_prefix)
        self._command_rate = CommandRate(config.limits.messages_per_minute)
        self._commands_running = Locks()
        self._handling: set[asyncio.Future[None]] = set()

    async def message(self, message: Message, outlet: Outlet) -> None:
        conversation = message.conversation
        overheard = message.mention_free and message.text.strip() and not message.addresses_others
        if not (message.addressed or overheard):
            return
        async with self._handle("answer a message"):
            started = time.monotonic()
            await self._after_earlier_commands(conversation)
            quoted = message.quoted and message.quoted.partition(FOOTNOTE_BREAK)[0]
            with typing(outlet) as start_typing:
                reply = await self.engine.reply(
                    conversation, message.text, event=message.id, quoted=quoted, merge=True, on_accept=start_typing
                )
            answer = present(reply, conversation)
            if reply == notices.EMPTY and (message.attachment or message.withheld):
                answer = _WORDS_ONLY if message.attachment else _WITHHELD
            elif reply == notices.COOLING_DOWN and not message.addressed:
                answer = replace(answer, quiet=True)  # Or a cooldown would make a busy channel no quieter.
            self._observe(conversation, answer, started)
            await self._delivery.send(conversation, answer, outlet)

    async def screen(self, message: Message, outlet: Outlet) -> None:
        """Answer only a crisis, in a message that a host bot took for a command, such as `help me, I want to die`."""
        if needs_screening(message):
            async with self._handle("screen a host's command"):
                if crisis := await self.engine._screen(message.conversation, message.text):
                    await self._delivery.send(message.conversation, present(crisis, message.conversation), outlet)

    async def command(
        self, conversation: Conversation, name: str, arguments: Arguments, outlet: Outlet, *, event: str | None = None
    ) -> None:
        """`event` is the platform's id of the command, by which a redelivered /chat is known."""
        command = COMMANDS.get(name.lower()) or unknown_command(name)
        async with self._handle("answer a command"):
            started = time.monotonic()
            with typing(outlet) as start_typing:
                call = Call(self.engine, self.store, self.config, conversation, outlet, event, start_typing)
                answer = await self._run(command, call, arguments)
            self._observe(conversation, answer, started)
            if command.name == "forget":
                self._delivery.forget(conversation)
            answer = self._command_rate.muffle(command, conversation, answer)
            answer = replace(answer, private=answer.private or command.private)
            if command.personal and answer.kind != "error" and not answer.reply:
                await self._delivery.send_personal(conversation, answer, outlet)
            else:
                await self._delivery.send(conversation, answer, outlet, in_place=command.name == "retry")

    async def press(
        self, conversation: Conversation, action: str, outlet: Outlet, *, event: str | None = None
    ) -> str | None:
        """Act on a button or a picker's choice. Return a refusal, if any, to show to the presser alone."""
        owner, command = read_action(action)
        if is_remove(action):
            async with self._handle("remove a reply"):
                if owner != conversation.user and not await outlet.is_moderator():
                    return "Only the person I answered, or a moderator, can remove this."
                await outlet.remove()
        elif owner != conversation.user:
            return "That's someone else's button. Use the command to get your own."
        else:
            name, _, arguments = command.partition(" ")
            await self.command(conversation, name, arguments, outlet, event=event)
        return None

    def hear(self, news: News) -> None:
        if news.kind == "forget" and news.conversation:
            self._delivery.forget(news.conversation)

    def forget_last_replies(self) -> None:
        """A /retry then sends its reply anew, instead of editing one."""
        self._delivery.forget_all()

    async def drain(self) -> None:
        """Wait until all that was handed in has been answered and sent."""
        await asyncio.sleep(0)  # Lets the tasks that were only just created hand theirs in.
        if self._handling:
            await asyncio.wait(self._handling)

    async def _run(self, command: Command, call: Call, arguments: Arguments) -> Answer:
        try:
            try:
                return await self._attempt(command, call, arguments)
            except (CommandError, EmotionError) as mistake:
                return await self._correct(command, call, arguments, mistake)
        except Exception as error:
            log_failure(f"run /{command.name}", error)
            return present(notices.FAILED, call.conversation)

    async def _attempt(self, command: Command, call: Call, arguments: Arguments) -> Answer:
        if command.talks:  # The Engine applies access and limits to these.
            await self._after_earlier_commands(call.conversation)
            return await command.run(call, **parse_arguments(command, arguments))
        async with self._commands_running[person(call.conversation)]:
            refusal = await self._refusal(command, call)
            return refusal or await command.run(call, **parse_arguments(command, arguments))

    async def _correct(self, command: Command, call: Call, arguments: Arguments, mistake: Exception) -> Answer:
        """`/help I want to die` needs help, and not the command's usage."""
        refusal = await self._refusal(command, call) if command.talks else None
        words = arguments if isinstance(arguments, str) else " ".join(str(v) for v in arguments.values() if v)
        is_prose = command.name == "chat" or (command.access != "admins" and _may_disclose(words))
        if words and is_prose and (crisis := await self.engine._screen(call.conversation, words)):
            return present(crisis, call.conversation)
        return refusal or Answer(str(mistake), "error", private=True)

    async def _refusal(self, command: Command, call: Call) -> Answer | None:
        conversation = call.conversation
        if too_fast := self._command_rate.refusal(command, conversation):
            return too_fast
        if command.access == "anyone":
            return None
        as_admin = command.access == "admins" and not conversation.private and await call.outlet.is_admin()
        if denial := await self.engine._denial(conversation, as_admin=as_admin):
            return present(denial, conversation)
        if command.access == "admins" and not as_admin:
            return Answer(f"/{command.name} works only in a server or group, for its admins.", private=True)
        return None

    async def _after_earlier_commands(self, conversation: Conversation) -> None:
        """A message that follows /emotion at once must find the new emotion set."""
        async with self._commands_running[person(conversation)]:
            pass

    def _observe(self, conversation: Conversation, answer: Answer, started: float) -> None:
        self.on_answer(conversation.platform, "quiet" if answer.quiet else answer.kind, time.monotonic() - started)

    @asynccontextmanager
    async def _handle(self, doing: str) -> AsyncIterator[None]:
        done = asyncio.get_running_loop().create_future()
        self._handling.add(done)
        try:
            yield
        except Exception as error:
            log_failure(doing, error)
        finally:
            self._handling.remove(done)
            done.set_result(None)


def needs_screening(message: Message) -> bool:
    """Whether `Desk.screen` would look at this message at all."""
    return message.addressed and _may_disclose(message.text)


def _may_disclose(words: str) -> bool:
    """A misspelt option, such as `devestated 4`, must not be taken for a crisis."""
    return len(words.split()) >= _SENTENCE_WORDS or bool(NAMES_A_CRISIS.search(words))
