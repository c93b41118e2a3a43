"""The way back to a slash command or a button press. It works where the bot is no member, too."""

import asyncio
from contextlib import suppress
from typing import Self

import discord

from emotone.bot._outlet import BY_MENTION, Answer
from emotone.bot.discord import _payloads
from emotone.bot.discord._payloads import Payload, Sender, SentIds, payloads
from emotone.bot.discord._requests import explain_refusals, is_in_any, persist
from emotone.engine import EmotoneError

_ALREADY_ACKNOWLEDGED = 40060
_ADMISSION_SECONDS = 1
"""Of the three that Discord waits for an acknowledgement."""


class InteractionOutlet:
    """Entering acknowledges the interaction. Leaving removes its "thinking" message, if no answer took its place.

    A public command is acknowledged once it is admitted, so that others see nothing of one that is refused.
    """

    is_interaction = True
    how_to_reach = BY_MENTION

    def __init__(self, interaction: discord.Interaction, sent: SentIds, *, private: bool) -> None:
        self._sent = sent
        self._interaction = interaction
        self._private = private
        self._is_command = interaction.type is discord.InteractionType.application_command
        self._thinking = False
        self._thinks_privately = private
        self._decided = asyncio.Event()

    async def __aenter__(self) -> Self:
        # This is not awaited, so that a later message cannot reach the Desk before this command.
        self._acknowledged = asyncio.create_task(self._acknowledge())
        return self

    async def __aexit__(self, *_: object) -> None:
        self._decide(private=True)
        await asyncio.gather(self._acknowledged, return_exceptions=True)  # Sending has reported its failure.
        with explain_refusals():
            await self._stop_thinking()

    async def typing(self) -> None:
        """For a command, Discord shows "thinking" instead, from the acknowledgement on."""
        self._decide(private=self._private)
        await asyncio.wait([self._acknowledged])
        if not self._is_command and self._interaction.message:
            await self._interaction.message.channel.typing()

    async def send(self, answer: Answer) -> str | None:
        return await self._send(answer, private=self._private or answer.private)

    async def edit(self, message_id: str, answer: Answer) -> bool:
        return await _payloads.edit(self._interaction.client, message_id, answer)

    async def whisper(self, answer: Answer) -> bool:
        try:
            await self._send(answer, private=True)
        except EmotoneError:  # An interaction expires, and a direct message does not.
            return await Sender(self._interaction.id, self._sent).send_direct(self._interaction.user, answer)
        return True

    async def remove(self) -> None:
        with explain_refusals():
            await self._acknowledged
            await self._delete_original()

    async def is_admin(self) -> bool:
        if isinstance(channel := self._interaction.channel, discord.GroupChannel):
            return channel.owner_id == self._interaction.user.id
        return self._interaction.permissions.manage_guild or self._interaction.permissions.administrator

    async def is_moderator(self) -> bool:
        return self._interaction.permissions.manage_messages or self._interaction.permissions.administrator

    async def is_member(self, servers: frozenset[str]) -> bool:
        return await is_in_any(self._interaction.client, self._interaction.user.id, servers)

    def _decide(self, *, private: bool) -> None:
        """Settle who sees the "thinking" message, unless that is settled."""
        if not self._decided.is_set():
            self._thinks_privately = private
            self._decided.set()

    async def _acknowledge(self) -> None:
        if self._is_command and not self._private:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._decided.wait(), _ADMISSION_SECONDS)
        self._decide(private=self._private)
        try:
            await persist(lambda: self._interaction.response.defer(ephemeral=self._thinks_privately))
        except discord.HTTPException as error:
            if error.code != _ALREADY_ACKNOWLEDGED:  # An earlier attempt may have got through.
                raise
        self._thinking = self._is_command

    async def _send(self, answer: Answer, *, private: bool) -> str | None:
        self._decide(private=private)
        with explain_refusals():
            await self._acknowledged
            first, *rest = [await self._post(payload, private) for payload in payloads(answer)]
        self._sent.update({message.id: True for message in (first, *rest)})
        return None if rest else _payloads.address_of(first, self._interaction)

    async def _post(self, payload: Payload, private: bool) -> discord.Message:
        if self._thinking and private == self._thinks_privately:
            sent = await persist(lambda: self._interaction.edit_original_response(**payload.as_edit))
            self._thinking = False
            return sent
        # Remove a public "thinking" message first. A follow-up would replace it, and so be public too.
        await self._stop_thinking()
        # A follow-up takes no nonce, but a rare repeat is better than a lost answer.
        return await persist(lambda: self._interaction.followup.send(**payload.as_new, ephemeral=private, wait=True))

    async def _stop_thinking(self) -> None:
        if self._thinking:
            await self._delete_original()
            self._thinking = False

    async def _delete_original(self) -> None:
        with suppress(discord.NotFound):
            await persist(self._interaction.delete_original_response)
