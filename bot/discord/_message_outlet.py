"""The way back to the channel that a message came from."""

import discord

from emotone.bot._outlet import BY_MENTION, Answer
from emotone.bot.discord import _payloads
from emotone.bot.discord._payloads import Payload, Sender, payloads
from emotone.bot.discord._requests import explain_refusals, is_in_any

_CANNOT_READ_HISTORY = 160002


def may_write(channel: discord.abc.Snowflake) -> bool:
    """True where the bot's permissions are unknown, as only trying will tell."""
    rules = channel.parent if isinstance(channel, discord.Thread) else channel
    if not (isinstance(rules, discord.abc.GuildChannel) and rules.guild.me):
        return True
    if not isinstance(channel, discord.Thread):
        return rules.permissions_for(rules.guild.me).send_messages
    may = channel.permissions_for(rules.guild.me)
    return may.send_messages_in_threads and (may.manage_threads or not channel.locked)


class MessageOutlet:
    is_interaction = False
    how_to_reach = BY_MENTION

    def __init__(self, client: discord.Client, message: discord.Message, sender: Sender, *, directly: bool) -> None:
        """With `directly`, its answers go to the writer's direct messages."""
        self._client = client
        self._message = message
        self._sender = sender
        self._directly = directly

    async def typing(self) -> None:
        await self._message.channel.typing()

    async def send(self, answer: Answer) -> str | None:
        channel = self._message.author if self._directly else self._message.channel
        with explain_refusals(self._message.channel.id):
            first, *rest = payloads(answer)
            is_direct = self._directly or isinstance(channel, discord.DMChannel)
            sent = await (self._sender.send(channel, first) if is_direct else self._reply(first))
            for payload in rest:
                await self._sender.send(channel, payload)
        if answer.reaction:
            await _payloads.react(self._message, answer.reaction)
        return None if rest else _payloads.address_of(sent)

    async def edit(self, message_id: str, answer: Answer) -> bool:
        return await _payloads.edit(self._client, message_id, answer)

    async def whisper(self, answer: Answer) -> bool:
        return await self._sender.send_direct(self._message.author, answer)

    async def remove(self) -> None:
        raise TypeError("Only a button press has a message to remove.")

    async def is_admin(self) -> bool:
        return self._permissions.manage_guild

    async def is_moderator(self) -> bool:
        return self._permissions.manage_messages

    async def is_member(self, servers: frozenset[str]) -> bool:
        return await is_in_any(self._client, self._message.author.id, servers)

    @property
    def _permissions(self) -> discord.Permissions:
        author = self._message.author
        return author.guild_permissions if isinstance(author, discord.Member) else discord.Permissions.none()

    async def _reply(self, payload: Payload) -> discord.Message:
        channel, reference = self._message.channel, self._message.to_reference(fail_if_not_exists=False)
        try:
            return await self._sender.send(channel, payload, reference=reference)
        except discord.HTTPException as error:
            if error.code != _CANNOT_READ_HISTORY:
                raise
        return await self._sender.send(channel, payload)
