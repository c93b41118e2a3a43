"""The Desk: where every front end hands in its messages, commands and button presses."""

import asyncio
import re
import time
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, nullcontext, suppress
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING

from emotone.bot._commands import COMMANDS, ON_A_REPLY, VOCABULARY, unknown_command
from emotone.bot._commands.declaration import MAX_SUGGESTIONS, Call, Command, CommandError, Form, Option, Suggestions
from emotone.bot._commands.parsing import parse_arguments
from emotone.bot._config.sections import Config
from emotone.bot._desk.delivery import Delivery, typing
from emotone.bot._outlet import FOOTNOTE_BREAK, Answer, Message, Outlet, is_remove, present, read_action
from emotone.engine import (
    Conversation,
    EmotionError,
    Engine,
    LocalResponder,
    NoteError,
    PerMinute,
    PersonaError,
    Reply,
    StoreError,
    log_failure,
    names_a_crisis,
    notices,
    person,
)

if TYPE_CHECKING:
    from emotone.engine import RemoteResponder

Arguments = str | Mapping[str, object]
"""What was typed after a command's name, or its options by name."""

_PROSE_WORDS = 2
_SUGGESTION_CHARACTERS = 100
_WORDS_ONLY = Answer("I can only read words, not pictures or recordings. Tell me about it?")
_WITHHELD = Answer("I wasn't shown the words of that message. Mention me in it (me, not my role), or use /chat.")
_NOT_KEPT = "I haven't kept that as a note."


class Desk:
    """Call it from one task per event, started in order of arrival. Its handlers log failures and never raise."""

    def __init__(
        self,
        engine: Engine,
        config: Config,
        command_prefix: str = "/",
        workers: "RemoteResponder | None" = None,
        model: LocalResponder | None = None,
    ) -> None:
        self.engine = engine
        self.config = config
        self.workers = workers
        self.model = model
        self.on_answer: Callable[[str, str, float], None] = lambda platform, kind, seconds: None
        self._delivery = Delivery(command_prefix, engine.undelivered)
        engine.on_forget(self._delivery.forget)
        self._command_rate = CommandRate(config.limits.messages_per_minute)
        self._handling: set[asyncio.Future[None]] = set()

    async def message(self, message: Message, outlet: Outlet) -> None:
        conversation = message.conversation
        has_words = message.text.strip() or message.quotation or message.refusal
        overheard = message.mention_free and has_words and not message.addresses_others
        if not (message.addressed or overheard):
            return
        async with self._handle("answer a message"):
            started = time.monotonic()
            with typing(outlet) as start_typing:
                reply = await self.engine.reply(
                    conversation,
                    message.text,
                    event=message.id,
                    quoted_reply=message.quoted_reply and message.quoted_reply.partition(FOOTNOTE_BREAK)[0],
                    quotation=message.quotation,
                    replying_to=message.replying_to,
                    merge=True,
                    addressed=message.addressed,
                    is_member=outlet.is_member,
                    on_accept=start_typing,
                )
            answer = present(reply, conversation)
            if reply == notices.EMPTY and message.refusal:
                answer = Answer(message.refusal)
            elif reply == notices.EMPTY and (message.attachment or message.withheld):
                answer = _WORDS_ONLY if message.attachment else _WITHHELD
            self._observe(conversation, answer, started)
            await self._delivery.send(conversation, answer, outlet)

    async def screen(self, message: Message, outlet: Outlet) -> None:
        """Answer only a crisis, as in an edit, or in a host bot's command such as `help me, I want to die`."""
        async with self._handle("screen a message"):
            if crisis := await self._screen(message.conversation, message.text, message.quotation, outlet):
                await self._delivery.send(message.conversation, crisis, outlet)

    async def command(
        self,
        conversation: Conversation,
        name: str,
        arguments: Arguments,
        outlet: Outlet,
        *,
        event: str | None = None,
        quotation: str = "",
        replying_to: str = "",
    ) -> None:
        """`event` is the platform's id of the command, by which a redelivery is known.

        `quotation` is words that came with it but are not its arguments. /chat answers them, and others screen them.
        """
        command = COMMANDS.get(name.lower()) or unknown_command(name)
        words = arguments if isinstance(arguments, str) else " ".join(str(v) for v in arguments.values() if v)
        if name.lower() not in COMMANDS:
            words = f"{name} {words}"  # As in `/kill myself`.
        async with self._handle("answer a command"):
            answer = await self._perform(command, conversation, arguments, outlet, event, words, quotation, replying_to)
            # A confirmation that would flood the place goes to the user alone.
            if (command.personal or answer.quiet) and answer.kind != "error" and not answer.reply:
                await self._delivery.send_personal(conversation, answer, outlet)
            elif answer.reply and answer.reply.retry_after:
                await self._delivery.send_refusal(conversation, answer, outlet)
            else:
                await self._delivery.send(conversation, answer, outlet)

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
            if name in ON_A_REPLY:
                return await self._press_on_reply(ON_A_REPLY[name], conversation, arguments, outlet)
            await self.command(conversation, name, arguments, outlet, event=event)
        return None

    def on_reply(self, listener: Callable[[Conversation, Reply], None]) -> None:
        self._delivery.on_reply = listener

    async def suggest(
        self, conversation: Conversation, option: Option, typed: str, options: Mapping[str, object]
    ) -> Suggestions:
        """Complete an option of a command whose other `options` are filled in so far."""
        async with self._handle("complete an option"):
            form = Form((await self.engine.settings(conversation)).allowed, options)
            found = option.suggest(typed, form).items() if option.suggest else ()
            most = _SUGGESTION_CHARACTERS
            return dict(
                islice(((value, label[:most]) for value, label in found if len(value) <= most), MAX_SUGGESTIONS)
            )
        return {}

    def forget_last_replies(self) -> None:
        """A /retry then sends its reply anew, instead of editing one."""
        self._delivery.forget_last_replies()

    async def drain(self, closing: str | None = None) -> None:
        """Wait until all that was handed in has been answered and sent.

        Meanwhile the platform that is `closing` gets the shutdown notice, except for disclosures and erasures.
        """
        await asyncio.sleep(0)  # Lets the tasks that were only just created hand theirs in.
        with self.engine.draining(closing) if closing else nullcontext():
            if self._handling:
                await asyncio.wait(self._handling)

    async def _press_on_reply(
        self, command: Command, conversation: Conversation, arguments: str, outlet: Outlet
    ) -> str | None:
        async with self._handle("answer a button"):
            answer = await self._perform(command, conversation, arguments, outlet)
            if answer.reply and answer.kind == "notice":
                return answer.text
            await self._delivery.send(conversation, answer, outlet)
            if answer.kind == "reply" and "emotion" in parse_arguments(command, arguments):
                await outlet.remove()  # The picker has done its job.
        return None

    async def _perform(
        self,
        command: Command,
        conversation: Conversation,
        arguments: Arguments,
        outlet: Outlet,
        event: str | None = None,
        words: str = "",
        quotation: str = "",
        replying_to: str = "",
    ) -> Answer:
        started = time.monotonic()
        with typing(outlet) as start_typing:
            call = Call(self.engine, conversation, outlet, event, start_typing, quotation, replying_to)
            try:
                answer = await self._run(command, call, arguments, words)
            except Exception as error:
                log_failure(f"run /{command.name}", error)
                answer = present(notices.FAILED, conversation)
        self._observe(conversation, answer, started)
        return replace(answer, private=answer.private or command.private)

    async def _run(self, command: Command, call: Call, arguments: Arguments, words: str) -> Answer:
        """Every command takes these steps, in this order."""
        conversation, late = call.conversation, self.engine.is_stopping(call.conversation.platform)
        options: dict[str, str | int] = {}
        mistake = None
        try:
            options = parse_arguments(command, arguments)
            if command.talks:  # It is a message, which takes the Engine's steps instead.
                return await command.run(call, **options)
        except (CommandError, EmotionError, PersonaError) as error:
            mistake = _correction(error)
        erases = mistake is None and command.erases(options)
        with self.engine.in_order(conversation) as spot:
            if crisis := await self._screen(conversation, words, call.quotation, call.outlet):
                if command.name == "remember":
                    return replace(crisis, footnote=f"{crisis.footnote}\n{_NOT_KEPT}".strip())
                return crisis
            await spot.reached()
            refusal = None if erases else await self._refusal(command, call, late=late)
            answer = refusal or mistake or await self._apply(command, call, options)
        floods = erases and not self._command_rate.may_confirm_in_place(conversation)
        return replace(answer, quiet=True) if floods else answer

    async def _screen(self, conversation: Conversation, words: str, quotation: str, outlet: Outlet) -> Answer | None:
        if not _is_prose(f"{words}\n{quotation}"):
            return None
        crisis = await self.engine.screen(conversation, words, outlet.is_member, quotation=quotation)
        return present(crisis, conversation) if crisis else None

    async def _refusal(self, command: Command, call: Call, *, late: bool) -> Answer | None:
        conversation, as_admin = call.conversation, False
        too_fast = self._command_rate.refusal(conversation)
        if command.access != "anyone":
            if command.access == "admins" and not conversation.private and not too_fast:
                as_admin = await call.outlet.is_admin()
            standing = await self.engine.standing(conversation, call.outlet.is_member, as_admin=as_admin)
            if standing.denial:
                return present(standing.denial, conversation)
        if too_fast or late:
            return too_fast or present(notices.STOPPING, conversation)
        if command.access == "admins" and not as_admin:
            return Answer(f"/{command.name} works only in a server or group, for its admins.", private=True)
        return None

    async def _apply(self, command: Command, call: Call, options: Mapping[str, object]) -> Answer:
        try:
            answer = await command.run(call, **options)
        except (CommandError, EmotionError, NoteError, PersonaError) as error:
            return _correction(error)
        if command.changes and call.event:
            # Mark the event done before the answer is sent, which can take minutes. A replay after a crash would
            # otherwise undo later changes.
            with suppress(StoreError):  # The front end tries again once the answer is sent.
                await self.engine.events.finish(call.conversation.platform, call.event)
        return answer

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


def _is_prose(words: str) -> bool:
    """Whether a command's words are worth a crisis check. Mere options, such as `sad, lonely`, are not."""
    own_words = [word for word in re.findall(r"[^\W\d_]+", words.casefold()) if word not in VOCABULARY]
    return len(own_words) >= _PROSE_WORDS or names_a_crisis(words)


def _correction(mistake: Exception) -> Answer:
    return Answer(str(mistake), "error", private=True)


class CommandRate:
    """The limit on commands. Past it they are refused. An erasure is never refused, but may not flood a channel."""

    def __init__(self, per_minute: int) -> None:
        self._rate = PerMinute(per_minute, time.monotonic)
        self._erasures = PerMinute(per_minute, time.monotonic)
        self._warnings = PerMinute(1, time.monotonic)

    def refusal(self, conversation: Conversation) -> Answer | None:
        if self._rate.allow(person(conversation)):
            return None
        too_fast = notices.for_now(notices.TOO_FAST, self._rate.seconds_left(person(conversation)))
        return present(replace(too_fast, quiet=not self._warnings.allow(person(conversation))), conversation)

    def may_confirm_in_place(self, conversation: Conversation) -> bool:
        """Counts one erasure."""
        return conversation.private or self._erasures.allow(person(conversation))
