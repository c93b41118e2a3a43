"""Decides which updates are for us, and hands each to the Desk."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, replace

import telegram
from cachetools import LRUCache
from telegram import Bot, CallbackQuery, Update
from telegram.error import TelegramError

from emotone.bot._answers import read_action
from emotone.bot._commands import COMMANDS
from emotone.bot._desk import Desk
from emotone.bot._outlet import Message
from emotone.bot.telegram import _reading as reading
from emotone.bot.telegram._markup import action_in, actions_on
from emotone.bot.telegram._origin import PLATFORM, Origin, sender_of
from emotone.bot.telegram._outlet import ChatOutlet
from emotone.engine._failures import log_failure
from emotone.engine._rate import MAX_TRACKED

UPDATE_KINDS = (Update.MESSAGE, Update.CALLBACK_QUERY)


@dataclass(frozen=True)
class Job:
    """An update that needs something done."""

    origin: Origin
    work: Callable[[Desk], Awaitable[None]]

    async def run(self, desk: Desk) -> None:
        try:
            await self.work(desk)
        except Exception as error:
            log_failure("handle a Telegram update", error)


class Router:
    def __init__(self, bot: Bot, parent_command: str | None = None) -> None:
        """Inside a host, our commands sit under `parent_command`, and the bot's other messages are not ours."""
        self._bot = bot
        self._parent_command = parent_command
        self._sent = LRUCache[tuple[int, int], bool](MAX_TRACKED)

    @property
    def event_prefix(self) -> str:
        return f"{self._bot.id}:"

    def event_id(self, update: Update) -> str:
        """Not the message's id, which starts afresh when a group is upgraded or the owner changes bots."""
        return f"{self.event_prefix}{update.update_id}"

    def outlet(self, origin: Origin) -> ChatOutlet:
        return ChatOutlet(self._bot, origin, lambda sent: self._sent.update({(sent.chat_id, sent.id): True}))

    def route(self, update: Update) -> Job | None:
        if update.callback_query:
            return self._press(update.callback_query, self.event_id(update))
        if (message := update.message) is None:  # An edit, a channel's post, and the like.
            return None
        if message.migrate_to_chat_id or message.migrate_from_chat_id:
            return _upgrade(message)
        if (sender := sender_of(message)) is None or message.is_automatic_forward:
            return None
        origin, event = Origin.of(message, sender), self.event_id(update)
        if typed := reading.command_in(message):
            return self._command(typed, message, origin, event)
        return self._message(message, origin, event)

    def _command(self, typed: reading.Typed, message: telegram.Message, origin: Origin, event: str) -> Job | None:
        name, addressee, arguments = typed
        if addressee and addressee.lower() != self._bot.username.lower():
            return None
        if self._parent_command:
            if name != self._parent_command:
                return None
            name, arguments = [*(arguments or "help").split(maxsplit=1), ""][:2]
        if name.lower() not in COMMANDS and not origin.conversation.private:
            return None  # Probably another bot's, so it must not enter the inbox.
        arguments = reading.complete_arguments(name.lower(), arguments, message)
        outlet = self.outlet(origin)
        return Job(origin, lambda desk: desk.command(origin.conversation, name, arguments, outlet, event=event))

    def _message(self, message: telegram.Message, origin: Origin, event: str) -> Job | None:
        me, attachment, answered = self._bot.bot, reading.has_attachment(message), self._ours_answered_by(message)
        addressed = origin.conversation.private or answered or reading.mentions(message, me)
        if not (addressed and (message.text or attachment)):
            return None
        text = reading.words_of(message, me)
        if message.media_group_id and not text:
            event = f"album:{message.media_group_id}"  # Each picture is a message, and one answer does for all.
        quoted = reading.quote_of(answered) if answered else None
        said = Message(origin.conversation, event, text, attachment=attachment, quoted=quoted)
        return Job(origin, lambda desk: desk.message(said, self.outlet(origin)))

    def _ours_answered_by(self, message: telegram.Message) -> telegram.Message | None:
        replied = reading.replied_to(message)
        if replied is None or replied.from_user != self._bot.bot:
            return None
        is_hosts = self._parent_command and not actions_on(replied) and (replied.chat_id, replied.id) not in self._sent
        return None if is_hosts else replied

    def _press(self, query: CallbackQuery, event: str) -> Job | None:
        if (action := action_in(query.data)) is None or query.message is None:
            return None
        origin = Origin.of(query.message, query.from_user.id)
        # A client can send any data, such as its own Remove for someone else's reply.
        offered = isinstance(query.message, telegram.Message) and action in actions_on(query.message)

        async def work(desk: Desk) -> None:
            refusal: str | None = "That button no longer works."
            if offered:
                presser = await self._presser(origin, action)
                refusal = await desk.press(presser.conversation, action, self.outlet(presser), event=event)
            with suppress(TelegramError):  # This only stops the button's spinner, and expires within seconds.
                await query.answer(refusal, show_alert=bool(refusal))

        return Job(origin, work)

    async def _presser(self, origin: Origin, action: str) -> Origin:
        """An anonymous admin writes as the group, but presses its buttons as themselves."""
        as_group = replace(origin, sender=origin.chat.id)
        is_groups = as_group.is_anonymous_admin and read_action(action)[0] == as_group.conversation.user
        return as_group if is_groups and await self.outlet(origin).is_admin() else origin


def _upgrade(message: telegram.Message) -> Job:
    """Both the old group and the new supergroup announce it."""
    old, new = message.migrate_from_chat_id or message.chat_id, message.migrate_to_chat_id or message.chat_id
    return Job(Origin.of(message, message.chat_id), lambda desk: desk.engine.move_server(PLATFORM, str(old), str(new)))
