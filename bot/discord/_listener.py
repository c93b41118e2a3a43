"""Hands Discord's events to the Desk. discord.py calls each handler in a task of its own, in order of arrival."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace

import discord
from cachetools import LRUCache

from emotone.bot._commands import COMMANDS, Command, Option
from emotone.bot._commands.declaration import Suggestions
from emotone.bot._desk.arrival import Arrival, ArrivalOrder
from emotone.bot._desk.desk import Desk
from emotone.bot._outlet import Answer
from emotone.bot.discord._components import button_actions, pressed_action
from emotone.bot.discord._interaction_outlet import InteractionOutlet
from emotone.bot.discord._message_outlet import MessageOutlet, may_write
from emotone.bot.discord._payloads import Sender
from emotone.bot.discord._reading import PLATFORM, MessageReader, interaction_conversation, is_from_a_person
from emotone.bot.discord._requests import explain_refusals, no_permission, persist
from emotone.engine import MAX_TRACKED, EmotoneError, log_failure

_IDS_PER_MILLISECOND = 1 << 22


class Listener:
    def __init__(
        self,
        desk: Desk,
        client: discord.Client,
        command_prefix: str = "/",
        is_hosts: Callable[[discord.Message, Arrival, float], Awaitable[bool]] | None = None,
    ) -> None:
        """Inside a host bot, `is_hosts` says by a deadline whether a message is to be left to it."""
        self._desk = desk
        self._client = client
        self._reader = MessageReader(client, desk.config.discord.mention_free_channels, command_prefix)
        self._order = ArrivalOrder()
        self._is_hosts = is_hosts
        self._sent = LRUCache[int, bool](MAX_TRACKED)
        self._closed = False
        self._handling: set[asyncio.Task[object]] = set()

    async def on_message(self, event: discord.Message) -> None:
        if is_from_a_person(event):
            await self._handle(event.id, lambda: self._message(event, event.id))

    async def on_raw_message_edit(self, edit: discord.RawMessageUpdateEvent) -> None:
        """A link's preview arrives as an edit too, but without a time of editing."""
        event = edit.message
        if event.edited_at and is_from_a_person(event):
            edit_id = discord.utils.time_snowflake(event.edited_at) + event.id % _IDS_PER_MILLISECOND
            await self._handle(edit_id, lambda: self._message(event, edit_id))

    async def on_command(self, event: discord.Interaction, command: Command, options: Mapping[str, object]) -> None:
        await self._handle(event.id, lambda: self._command(event, command, options))

    async def on_autocomplete(self, event: discord.Interaction, option: Option, typed: str) -> Suggestions:
        return await self._desk.suggest(interaction_conversation(event), option, typed, dict(iter(event.namespace)))

    async def on_interaction(self, event: discord.Interaction) -> None:
        if action := pressed_action(event):
            await self._handle(event.id, lambda: self._press(event, action))

    async def close(self) -> None:
        """Finish the events in hand. Those that come meanwhile are taken too, or they would be lost."""
        await self._desk.drain(closing=PLATFORM)
        self._closed = True
        if self._handling:
            await asyncio.wait(self._handling)

    async def _handle(self, event_id: int, work: Callable[[], Awaitable[None]]) -> None:
        """No error may reach discord.py, which would log its text."""
        if self._closed or self._desk.engine.events.is_redelivery(PLATFORM, str(event_id)):
            return
        if task := asyncio.current_task():
            self._handling.add(task)
            task.add_done_callback(self._handling.remove)
        try:
            await work()
        except Exception as error:
            log_failure("handle a Discord event", error)

    async def _message(self, event: discord.Message, event_id: int) -> None:
        """`event_id` is the message's own id, or that of an edit of it."""
        message = self._reader.address(event, event.channel)
        # A reply to someone else may still call us, to ask about their message.
        for_others = message.addresses_others and not event.reference
        may_name_us = bool(event.content) and not (message.addressed or for_others)
        if not (message.addressed or message.mention_free or may_name_us):
            return
        async with self._order.turn(event.author.id) as deadline:
            named = may_name_us and await self._desk.engine.is_called(message.conversation, event.content)
            if not (message.addressed or message.mention_free or named):
                return
            channel = await self._channel(event, deadline)
            message = self._reader.address(event, channel or event.channel)
            message = replace(message, addressed=message.addressed or named)
            arrival = await self._reader.read(event, message, deadline, self._sent_by_the_host)
            if message.addresses_others and not (message.addressed or arrival.command):
                return
            is_hosts = self._is_hosts and (
                (self._reader.answers_the_host(event, self._sent_by_the_host) and not arrival.command)
                or await self._is_hosts(event, arrival, deadline)
            )
            writable = channel is not None and may_write(channel)
            if is_hosts or event_id != event.id or channel is None:
                arrival = replace(arrival, screen_only=True)
            elif not (writable or arrival.screen_only or _needs_no_model(arrival)):
                log_failure("answer a message", no_permission(channel.id))
                arrival = replace(arrival, screen_only=True)
            arrival = await arrival.read(self._desk.config.limits.message_characters, deadline)
        directly = not (writable or arrival.screen_only)  # /forget still works where the bot may not write.
        outlet = MessageOutlet(self._client, event, Sender(event_id, self._sent), directly=directly)
        await arrival.hand_to(self._desk, outlet)

    def _sent_by_the_host(self, own: discord.Message) -> bool:
        """Whether a message from the bot's account is not Emotone's."""
        return bool(self._is_hosts) and own.id not in self._sent and not button_actions(own)

    async def _channel(self, event: discord.Message, deadline: float) -> discord.abc.Snowflake | None:
        """The message's channel. A thread that discord.py has not seen is fetched, as its parent's settings apply."""
        if not isinstance(event.channel, discord.PartialMessageable):
            return event.channel
        try:
            with explain_refusals(event.channel.id):
                async with asyncio.timeout_at(deadline):
                    return await persist(lambda: self._client.fetch_channel(event.channel.id))
        except EmotoneError as error:
            log_failure("look up a Discord channel", error)
            return None

    async def _command(self, event: discord.Interaction, command: Command, options: Mapping[str, object]) -> None:
        async with InteractionOutlet(event, self._sent, private=command.private) as outlet:
            async with self._order.turn(event.user.id):
                conversation = interaction_conversation(event)
            await self._desk.command(conversation, command.name, options, outlet, event=str(event.id))

    async def _press(self, event: discord.Interaction, action: str) -> None:
        async with InteractionOutlet(event, self._sent, private=False) as outlet:
            if refusal := await self._desk.press(interaction_conversation(event), action, outlet):
                await outlet.send(Answer(refusal, private=True))


def _needs_no_model(arrival: Arrival) -> bool:
    return arrival.command is not None and not COMMANDS[arrival.command[0]].talks
