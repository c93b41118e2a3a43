"""The way back to the channel that a message came from."""

import discord

from emotone.bot._outlet import Answer
from emotone.bot.discord import _editing
from emotone.bot.discord._posts import Post, Sender, posts
from emotone.bot.discord._requests import explain_refusals, is_in_any

_CANNOT_READ_HISTORY = 160002


class MessageOutlet:
    is_interaction = False

    def __init__(self, client: discord.Client, message: discord.Message) -> None:
        self._client = client
        self._message = message
        self._sender = Sender(message.id)

    async def typing(self) -> None:
        await self._message.channel.typing()

    async def send(self, answer: Answer) -> str | None:
        channel = self._message.channel
        with explain_refusals(channel.id):
            first, *rest = posts(answer)
            is_direct = isinstance(channel, discord.DMChannel)
            sent = await (self._sender.send(channel, first) if is_direct else self._reply(first))
            for post in rest:
                await self._sender.send(channel, post)
        return None if rest else _editing.address_of(sent)

    async def edit(self, message_id: str, answer: Answer) -> bool:
        return await _editing.edit(self._client, message_id, answer)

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

    async def _reply(self, post: Post) -> discord.Message:
        channel, reference = self._message.channel, self._message.to_reference(fail_if_not_exists=False)
        try:
            return await self._sender.send(channel, post, reference=reference)
        except discord.HTTPException as error:
            if error.code != _CANNOT_READ_HISTORY:
                raise
        return await self._sender.send(channel, post)
