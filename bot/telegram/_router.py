"""Decides which updates are for us, and hands each to the Desk."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace

import telegram
from cachetools import LRUCache
from telegram import Bot, CallbackQuery, Update
from telegram.error import TelegramError

from emotone.bot._commands import COMMANDS
from emotone.bot._desk.arrival import Arrival, ArrivalOrder
from emotone.bot._desk.desk import Desk
from emotone.bot._hosting import Hooks
from emotone.bot._outlet import BY_MENTION, Message, read_action
from emotone.bot.telegram import _reading as reading
from emotone.bot.telegram._markup import action_in, actions_on
from emotone.bot.telegram._origin import PLATFORM, Origin, name_of, sender_of
from emotone.bot.telegram._outlet import ChatOutlet
from emotone.engine import MAX_TRACKED, log_failure

UPDATE_KINDS = (Update.MESSAGE, Update.EDITED_MESSAGE, Update.CALLBACK_QUERY)


@dataclass(frozen=True)
class RoutedUpdate:
    """An update that needs something done."""

    origin: Origin
    work: Callable[[Desk], Awaitable[None]]
    screen_only: bool = False
    overheard: str = field(default="", repr=False)
    """The words of a group's message, which is for us only if they call the persona's name."""

    async def is_for_us(self, desk: Desk) -> bool:
        return not self.overheard or await desk.engine.is_called(self.origin.conversation, self.overheard)

    async def run(self, desk: Desk) -> None:
        try:
            await self.work(desk)
        except Exception as error:
            log_failure("handle a Telegram update", error)


class Router:
    def __init__(
        self, bot: Bot, parent_command: str | None = None, hooks: Hooks[telegram.Message] | None = None
    ) -> None:
        """Inside a host, our commands sit under `parent_command`, and the bot's other messages are not ours."""
        self._bot = bot
        self._parent_command = parent_command
        self._hooks = hooks
        self._sent = LRUCache[tuple[int, int], bool](MAX_TRACKED)
        self._order = ArrivalOrder()

    @property
    def event_prefix(self) -> str:
        return f"{self._bot.id}:"

    def event_id(self, update: Update) -> str:
        """An id from the update's number. Message ids restart when a group is upgraded or the bot is changed."""
        return f"{self.event_prefix}{update.update_id}"

    def outlet(self, origin: Origin) -> ChatOutlet:
        return ChatOutlet(self._bot, origin, self._remember, self._how_to_reach())

    def route(self, update: Update) -> RoutedUpdate | None:
        if update.callback_query:
            return self._press(update.callback_query, self.event_id(update))
        if (message := update.message or update.edited_message) is None:  # A channel's post, and the like.
            return None
        if message.migrate_to_chat_id or message.migrate_from_chat_id:
            return _upgrade(message)
        if (sender := sender_of(message)) is None or message.is_automatic_forward:
            return None
        origin = Origin.of(message, sender, name_of(message))
        addressed = self._read(message, origin, self.event_id(update))
        overheard = None if addressed else self._overhear(message, origin, self.event_id(update))
        arrival = addressed or overheard
        if arrival and update.edited_message:
            arrival = replace(arrival, command=None, screen_only=True)
        if arrival is None or (arrival.screen_only and not arrival.content.has_words):
            return None

        async def work(desk: Desk) -> None:
            async with self._order.turn(sender) as deadline:
                if not await routed.is_for_us(desk):
                    return
                is_vetoed = self._hooks and await self._hooks.is_vetoed(message, arrival, deadline)
                taken = replace(arrival, screen_only=True) if is_vetoed else arrival
                whole = await taken.read(desk.config.limits.message_characters, deadline)
            await whole.hand_to(desk, self.outlet(origin))

        routed = RoutedUpdate(origin, work, arrival.screen_only, arrival.content.typed if overheard else "")
        return routed

    def _remember(self, sent: telegram.Message) -> None:
        self._sent[sent.chat_id, sent.id] = True

    def _how_to_reach(self) -> str:
        """In privacy mode, Telegram promises to deliver neither a mention nor a command without the bot's name."""
        me = self._bot.bot
        if me.can_read_all_group_messages:
            return BY_MENTION
        chat = f"/{self._parent_command}{me.name} chat" if self._parent_command else f"/chat{me.name}"
        return f"Reply to me, or put my name in a command, as in {chat} hello."

    def _read(self, message: telegram.Message, origin: Origin, event: str) -> Arrival | None:
        """None for what is not addressed to the bot."""
        me, replied, answered = self._bot.bot, reading.replied_to(message), self._ours_answered_by(message)
        content, mentioned = reading.read(message, me, answers_us=answered is not None)
        typed = reading.command_in(content)
        command = typed and self._our_command(typed, message)
        by_name = mentioned or bool(typed and (typed.addressee or "").lower() == self._bot.username.lower())
        is_called = by_name or origin.conversation.private
        is_known = bool(command and command[0] in COMMANDS)
        if not (is_called or is_known or (replied and replied.from_user == me)):
            return None
        if not (content or mentioned):
            return None
        if message.media_group_id and not (message.caption or message.document):
            event = f"album:{message.media_group_id}"  # Each picture is a message, and one answer does for all.
        said = Message(origin.conversation, event, "", quoted_reply=reading.quote_of(answered) if answered else None)
        if command and (is_known or is_called):
            return Arrival(said, content, command)
        # Another bot's command, or a reply to one of the host's messages.
        return Arrival(said, content, screen_only=bool(typed) or not (is_called or answered))

    def _overhear(self, message: telegram.Message, origin: Origin, event: str) -> Arrival | None:
        """A group's message that may call the persona's name. Telegram shows these only outside privacy mode."""
        content, _ = reading.read(message, self._bot.bot, answers_us=False)
        if not content.typed or reading.command_in(content):
            return None
        return Arrival(Message(origin.conversation, event, ""), content)

    def _our_command(self, typed: reading.Typed, message: telegram.Message) -> tuple[str, str] | None:
        name, addressee, arguments = typed
        if addressee and addressee.lower() != self._bot.username.lower():
            return None
        if self._parent_command:
            if name != self._parent_command:
                return None
            name, arguments = [*(arguments or "help").split(maxsplit=1), ""][:2]
        return name.lower(), reading.complete_arguments(name.lower(), arguments, message)

    def _ours_answered_by(self, message: telegram.Message) -> telegram.Message | None:
        replied = reading.replied_to(message)
        if replied is None or replied.from_user != self._bot.bot:
            return None
        is_hosts = self._parent_command and not actions_on(replied) and (replied.chat_id, replied.id) not in self._sent
        return None if is_hosts else replied

    def _press(self, query: CallbackQuery, event: str) -> RoutedUpdate | None:
        if (action := action_in(query.data)) is None or query.message is None:
            return None
        origin = Origin.of(query.message, query.from_user.id, query.from_user.full_name)
        # A client can send any data, such as its own Remove for someone else's reply.
        offered = isinstance(query.message, telegram.Message) and action in actions_on(query.message)

        async def work(desk: Desk) -> None:
            refusal: str | None = "That button no longer works."
            if offered:
                presser = await self._presser(origin, action)
                refusal = await desk.press(presser.conversation, action, self.outlet(presser), event=event)
            with suppress(TelegramError):  # This only stops the button's spinner, and expires within seconds.
                await query.answer(
                    refusal and refusal[: CallbackQuery.MAX_ANSWER_TEXT_LENGTH], show_alert=bool(refusal)
                )

        return RoutedUpdate(origin, work)

    async def _presser(self, origin: Origin, action: str) -> Origin:
        """An anonymous admin writes as the group, but presses its buttons as themselves."""
        as_group = replace(origin, sender=origin.chat.id)
        is_groups = as_group.is_anonymous_admin and read_action(action)[0] == as_group.conversation.user
        return as_group if is_groups and await self.outlet(origin).is_admin() else origin


def _upgrade(message: telegram.Message) -> RoutedUpdate:
    """Move a group's data when it becomes a supergroup. The old chat and the new one both announce that."""
    old, new = message.migrate_from_chat_id or message.chat_id, message.migrate_to_chat_id or message.chat_id
    return RoutedUpdate(
        Origin.of(message, message.chat_id), lambda desk: desk.engine.move_server(PLATFORM, str(old), str(new))
    )
