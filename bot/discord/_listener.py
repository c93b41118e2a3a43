"""Hands Discord's events to the Desk. discord.py calls each handler in a task of its own, in order of arrival."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping

import discord
from cachetools import LRUCache

from emotone.bot._commands import COMMANDS, Command, split_command
from emotone.bot._desk import Desk, needs_screening
from emotone.bot._outlet import Answer, Message
from emotone.bot.discord._components import pressed_action
from emotone.bot.discord._interaction_outlet import InteractionOutlet
from emotone.bot.discord._message_outlet import MessageOutlet
from emotone.bot.discord._reading import interaction_conversation, is_from_a_person, read_message
from emotone.bot.discord._requests import explain_refusals
from emotone.engine._failures import log_failure

_EVENTS_REMEMBERED = 10_000


class Listener:
    def __init__(
        self,
        desk: Desk,
        client: discord.Client,
        command_prefix: str = "/",
        is_host_command: Callable[[discord.Message], Awaitable[bool]] | None = None,
    ) -> None:
        self._desk = desk
        self._client = client
        self._command_prefix = command_prefix
        self._is_host_command = is_host_command
        self._closed = False
        self._seen = LRUCache[int, bool](_EVENTS_REMEMBERED)
        self._handling: set[asyncio.Task[object]] = set()

    async def on_message(self, event: discord.Message) -> None:
        if is_from_a_person(event):
            await self._handle(event.id, lambda: self._message(event))

    async def on_command(self, event: discord.Interaction, command: Command, options: Mapping[str, object]) -> None:
        await self._handle(event.id, lambda: self._command(event, command, options))

    async def on_interaction(self, event: discord.Interaction) -> None:
        if action := pressed_action(event):
            await self._handle(event.id, lambda: self._press(event, action))

    async def close(self) -> None:
        """Take no more events, and finish those in hand."""
        self._closed = True
        await self._desk.drain()
        if self._handling:
            await asyncio.wait(self._handling)

    async def _handle(self, event_id: int, work: Callable[[], Awaitable[None]]) -> None:
        """No error may reach discord.py, which would log its text."""
        if self._closed or event_id in self._seen:
            return
        self._seen[event_id] = True
        if task := asyncio.current_task():
            self._handling.add(task)
            task.add_done_callback(self._handling.remove)
        try:
            await work()
        except Exception as error:
            log_failure("handle a Discord event", error)

    async def _message(self, event: discord.Message) -> None:
        message = self._read(event, event.channel)
        if not (message.addressed or message.mention_free):
            return
        is_hosts = self._is_host_command and await self._is_host_command(event)
        if is_hosts and not needs_screening(message):
            return
        if isinstance(event.channel, discord.PartialMessageable):
            # It may be a thread that discord.py has not seen, whose parent's settings must still apply.
            with explain_refusals(event.channel.id):
                message = self._read(event, await self._client.fetch_channel(event.channel.id))
        outlet = MessageOutlet(self._client, event)
        if is_hosts:
            await self._desk.screen(message, outlet)
        elif typed := self._typed_command(message):
            await self._desk.command(message.conversation, *typed, outlet, event=message.id)
        else:
            await self._desk.message(message, outlet)

    async def _command(self, event: discord.Interaction, command: Command, options: Mapping[str, object]) -> None:
        async with InteractionOutlet(event, private=command.private) as outlet:
            conversation = interaction_conversation(event)
            await self._desk.command(conversation, command.name, options, outlet, event=str(event.id))

    async def _press(self, event: discord.Interaction, action: str) -> None:
        async with InteractionOutlet(event, private=True) as outlet:
            if refusal := await self._desk.press(interaction_conversation(event), action, outlet):
                await outlet.send(Answer(refusal))

    def _read(self, event: discord.Message, channel: discord.abc.Snowflake) -> Message:
        bot_id = self._client.user.id if self._client.user else 0
        return read_message(event, channel, bot_id, self._desk.config.discord.mention_free_channels)

    def _typed_command(self, message: Message) -> tuple[str, str] | None:
        """A pasted /forget arrives as a message, and must erase the history instead of entering it."""
        typed = split_command(message.text.replace(self._command_prefix, "/", 1))
        if not typed or not (command := COMMANDS.get(typed[0].lower())):
            return None
        # Inside a host, a bare /help may be the host's, but a bare /forget is too important to miss.
        return typed if message.text.startswith(self._command_prefix) or command.access == "anyone" else None
