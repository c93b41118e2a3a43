"""The way back to the channel that a message came from."""

from itertools import count
from typing import Any

import discord

from emotone.bot._outlet import Answer
from emotone.bot.discord import _editing
from emotone.bot.discord._persistence import persist
from emotone.bot.discord._posts import Post, posts
from emotone.bot.discord._refusals import explain_refusals

_CANNOT_READ_HISTORY = 160002


class MessageOutlet:
    is_interaction = False

    def __init__(self, client: discord.Client, message: discord.Message) -> None:
        self._client = client
        self._message = message
        # Discord drops a repeated nonce, so a message that is answered again after a crash shows one reply.
        self._nonces = (f"{message.id}-{number}" for number in count())

    async def typing(self) -> None:
        await self._message.channel.typing()

    async def send(self, answer: Answer) -> str | None:
        channel = self._message.channel
        with explain_refusals(channel.id):
            first, *rest = posts(answer)
            sent = await (self._post(channel, first) if isinstance(channel, discord.DMChannel) else self._reply(first))
            for post in rest:
                await self._post(channel, post)
        return None if rest else _editing.address_of(sent)

    async def edit(self, message_id: str, answer: Answer) -> bool:
        return await _editing.edit(self._client, message_id, answer)

    async def whisper(self, answer: Answer) -> bool:
        try:
            for post in posts(answer):
                await self._post(self._message.author, post)
        except discord.HTTPException:
            return False
        return True

    async def remove(self) -> None:
        raise TypeError("Only a button press has a message to remove.")

    async def is_admin(self) -> bool:
        return self._permissions.manage_guild

    async def is_moderator(self) -> bool:
        return self._permissions.manage_messages

    @property
    def _permissions(self) -> discord.Permissions:
        author = self._message.author
        return author.guild_permissions if isinstance(author, discord.Member) else discord.Permissions.none()

    async def _reply(self, post: Post) -> discord.Message:
        channel, reference = self._message.channel, self._message.to_reference(fail_if_not_exists=False)
        try:
            return await self._post(channel, post, reference=reference)
        except discord.HTTPException as error:
            if error.code != _CANNOT_READ_HISTORY:
                raise
        return await self._post(channel, post)

    async def _post(self, to: discord.abc.Messageable, post: Post, **options: Any) -> discord.Message:
        options["nonce"] = next(self._nonces)
        sent: discord.Message = await persist(lambda: to.send(**post.as_new, **options))
        return sent
