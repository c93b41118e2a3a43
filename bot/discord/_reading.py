"""Reads Discord's events as the Desk's conversations and messages, and finds the command in a message."""

import asyncio
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta

import discord
from discord.abc import Snowflake

from emotone.bot._commands import COMMANDS, split_command
from emotone.bot._desk.arrival import Arrival, Content
from emotone.bot._outlet import Message, is_remove
from emotone.bot._proxy import CONNECTION_ERRORS
from emotone.bot.discord._components import button_actions
from emotone.bot.discord._content import ContentReader, own_ids, read_sticker
from emotone.bot.discord._markup import unescape
from emotone.engine import Conversation

PLATFORM = "discord"
_OTHER_BOTS_COMMAND = re.compile(r"(?:[-!?.$%&;+=/]|[a-z]!|!!)[a-zA-Z][-\w]*(?!\S)")
_JUST_BEFORE = timedelta(minutes=10)


def is_from_a_person(message: discord.Message) -> bool:
    """Joins, pins and new threads are messages too, in the name of the member who caused them."""
    return not message.author.bot and message.type in (discord.MessageType.default, discord.MessageType.reply)


def interaction_conversation(interaction: discord.Interaction) -> Conversation:
    # A DM between people has no server, but others read it, so its channel stands in as the server.
    among_people = interaction.channel_id if interaction.context.private_channel else None
    return _conversation(interaction.user, interaction.guild_id or among_people, interaction.channel)


class MessageReader:
    def __init__(self, client: discord.Client, mention_free: frozenset[str], command_prefix: str) -> None:
        self._client = client
        self._mention_free = mention_free
        self._command_prefix = command_prefix

    def address(self, event: discord.Message, channel: Snowflake) -> Message:
        """Who wrote, where and to whom. `channel` is the event's own, or that channel as fetched from Discord."""
        conversation = _conversation(event.author, _server_id(event), channel)
        ours, mentioned, replied_to = own_ids(event, self._bot_id), _mentioned(event), _replied_to(event)
        answered = replied_to if replied_to and replied_to.author.id == self._bot_id else None
        others = (mentioned | {(replied_to or event).author.id}) - ours - {event.author.id}
        withheld = not conversation.private and _is_withheld(event)
        return Message(
            conversation,
            str(event.id),
            "",
            addressed=conversation.private or bool(mentioned & ours) or bool(answered and not withheld),
            mention_free=bool(self._mention_free & {conversation.channel, conversation.thread}),
            addresses_others=bool(others) or "@everyone" in event.content or "@here" in event.content,
            withheld=withheld,
            quoted_reply=unescape(answered.content)
            if answered and any(map(is_remove, button_actions(answered)))
            else None,
        )

    async def read(
        self, event: discord.Message, message: Message, deadline: float, is_hosts: Callable[[discord.Message], bool]
    ) -> Arrival:
        """Read the event's words and command. `message` is what `address` returned for it."""
        content, above = await self._content(event, deadline), _replied_to(event)
        hears_all = message.conversation.private or message.mention_free
        if not (content or event.reference or hears_all or message.withheld):
            above = await self._written_just_before(event, deadline)
        if above and (above.author.id != self._bot_id or is_hosts(above)):
            if _is_withheld(above) and message.addressed:
                # A fetch shows its words if the portal allows the content intent, even if the gateway was not asked.
                above = await _fetch(event.channel, above.id, deadline) or above
            heard = hears_all or bool(_mentioned(above) & own_ids(event, self._bot_id))
            own = above.author.id == event.author.id
            replied = await self._content(above, deadline)
            content = content.in_reply_to(replied, sender=above.author.display_name, own=own, heard=heard)
            message = replace(message, withheld=message.withheld or _is_withheld(above))
        command = self._command_in(content.typed)
        if command and COMMANDS[command[0]].access == "admins":  # Its value may be a mention.
            command = self._command_in(ContentReader(event, self._bot_id, keep_ids=True).read(event).typed) or command
        is_others = not (command or message.addressed) and bool(_OTHER_BOTS_COMMAND.match(content.typed))
        return Arrival(message, content, command, screen_only=is_others)

    def answers_the_host(self, event: discord.Message, is_hosts: Callable[[discord.Message], bool]) -> bool:
        """It replies to a message of the bot's that is not Emotone's, and has no mention typed in it."""
        above = _replied_to(event)
        if above is None or above.author.id != self._bot_id or self._bot_id in event.raw_mentions:
            return False
        return is_hosts(above)

    @property
    def _bot_id(self) -> int:
        return self._client.user.id if self._client.user else 0

    def _command_in(self, text: str) -> tuple[str, str] | None:
        """A pasted /forget arrives as a message, and must erase the history instead of entering it."""
        has_prefix = text.startswith(self._command_prefix)
        typed = split_command(f"/{text.removeprefix(self._command_prefix)}" if has_prefix else text)
        if not typed or not (command := COMMANDS.get(typed[0].lower())):
            return None
        # Inside a host, a bare /help may be the host's, but a bare /forget is too important to miss.
        return (command.name, typed[1]) if has_prefix or command.access == "anyone" else None

    async def _content(self, message: discord.Message, deadline: float) -> Content:
        reader = ContentReader(message, self._bot_id)

        async def read(part: discord.Message | discord.MessageSnapshot) -> Content:
            return sum([await read_sticker(each, self._client, deadline) for each in part.stickers], reader.read(part))

        content = await read(message)
        for snapshot in message.message_snapshots:
            content = (await read(snapshot)).passed_on(own=await self._forwards_own(message, deadline)) + content
        return content

    async def _forwards_own(self, forward: discord.Message, deadline: float) -> bool:
        """A forward does not name its author, so the original is fetched, if it is where the bot can see it."""
        source = forward.reference
        if not (source and source.message_id):
            return False
        channel = forward.channel if source.channel_id == forward.channel.id else None
        original = await _fetch(channel or self._client.get_channel(source.channel_id), source.message_id, deadline)
        return original is not None and original.author.id == forward.author.id and not original.message_snapshots

    async def _written_just_before(self, mention: discord.Message, deadline: float) -> discord.Message | None:
        """The message above a bare mention, if the same person just wrote it and it has had no answer."""
        with suppress(discord.HTTPException, *CONNECTION_ERRORS):
            async with asyncio.timeout_at(deadline):
                async for above in mention.channel.history(limit=1, before=mention):
                    is_own = above.author.id == mention.author.id and is_from_a_person(above)
                    is_recent = mention.created_at - above.created_at < _JUST_BEFORE
                    if is_own and is_recent and not self.address(above, mention.channel).addressed:
                        return above
        return None


async def _fetch(channel: object, message_id: int, deadline: float) -> discord.Message | None:
    if isinstance(channel, discord.abc.Messageable):
        with suppress(discord.HTTPException, *CONNECTION_ERRORS):
            async with asyncio.timeout_at(deadline):
                return await channel.fetch_message(message_id)
    return None


def _mentioned(message: discord.Message) -> set[int]:
    pinged = {user.id for user in message.mentions} | {role.id for role in message.role_mentions}
    return {*message.raw_mentions, *message.raw_role_mentions, *pinged}


def _is_withheld(message: discord.Message) -> bool:
    """Without the content intent, a message in a server comes blank unless it pings the bot."""
    return not (message.content or message.attachments or message.stickers or message.message_snapshots or message.poll)


def _replied_to(message: discord.Message) -> discord.Message | None:
    resolved = message.reference and not message.message_snapshots and message.reference.resolved
    return resolved if isinstance(resolved, discord.Message) else None


def _server_id(message: discord.Message) -> int | None:
    if isinstance(message.channel, discord.PartialMessageable):
        return message.channel.guild_id
    return message.guild.id if message.guild else None


def _conversation(user: discord.abc.User, server_id: int | None, channel: Snowflake | None) -> Conversation:
    if server_id is None:
        return Conversation(PLATFORM, str(user.id))
    roles = frozenset(str(role.id) for role in user.roles) if isinstance(user, discord.Member) else frozenset()
    member = Conversation(PLATFORM, str(user.id), str(server_id), roles=roles, name=user.display_name)
    if isinstance(channel, discord.Thread):
        return replace(member, channel=str(channel.parent_id), thread=str(channel.id))
    return replace(member, channel=str(channel.id) if channel else None)
