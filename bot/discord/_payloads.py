"""An answer as the Discord messages that carry it, and how one that was sent earlier is replaced."""

import io
from collections.abc import MutableMapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import discord

from emotone.bot._feelings import REACTIONS
from emotone.bot._outlet import Answer, File
from emotone.bot._proxy import CONNECTION_ERRORS
from emotone.bot.discord._components import view_of
from emotone.bot.discord._markup import escape
from emotone.bot.discord._requests import explain_refusals, persist
from emotone.engine import EmotoneError, log_failure

_MESSAGE_LENGTH = 2000
_NO_PINGS = discord.AllowedMentions.none()

SentIds = MutableMapping[int, bool]
"""Of our recent messages. Inside a host bot, they tell ours from the host's."""


@dataclass
class Payload:
    content: str = field(repr=False)
    view: discord.ui.View | None = None
    files: Sequence[File] = ()

    @property
    def as_new(self) -> dict[str, Any]:
        """Keywords for a `send`."""
        return {**self._keywords, "suppress_embeds": True, **({"files": self._uploads} if self.files else {})}

    @property
    def as_edit(self) -> dict[str, Any]:
        """Keywords for an `edit`."""
        return {**self._keywords, "attachments": self._uploads}

    @property
    def _uploads(self) -> list[discord.File]:
        """Made anew for each request, which uses them up."""
        return [discord.File(io.BytesIO(file.content), file.name) for file in self.files]

    @property
    def _keywords(self) -> dict[str, Any]:
        return {"content": self.content, "allowed_mentions": _NO_PINGS, **({"view": self.view} if self.view else {})}


def payloads(answer: Answer) -> list[Payload]:
    *first, last = map(Payload, answer.parts(_MESSAGE_LENGTH, escape))
    if answer.buttons or answer.picker:
        last.view = view_of(answer)
    last.files = answer.files
    return [*first, last]


class Sender:
    """Sends the payloads that answer one event.

    Discord drops a repeated nonce, so a message shows once even if it is sent again after a failure or a crash.
    """

    def __init__(self, event_id: int, sent: SentIds) -> None:
        self._sent = sent
        self._nonces = (f"{event_id}-{number}" for number in count())

    async def send(self, to: discord.abc.Messageable, payload: Payload, **options: Any) -> discord.Message:
        options["nonce"] = next(self._nonces)
        sent: discord.Message = await persist(lambda: to.send(**payload.as_new, **options))
        self._sent[sent.id] = True
        return sent

    async def send_direct(self, user: discord.abc.Messageable, answer: Answer) -> bool:
        """Return False if the user cannot be reached."""
        try:
            for payload in payloads(answer):
                await self.send(user, payload)
        except (discord.HTTPException, *CONNECTION_ERRORS):
            return False
        return True


def address_of(message: discord.Message, interaction: discord.Interaction | None = None) -> str:
    """What the Desk keeps as the message's id. Where the bot is no member, only the interaction's token can edit."""
    return f"{message.channel.id} {message.id} {interaction.token if interaction else ''}"


async def edit(client: discord.Client, address: str, answer: Answer) -> bool:
    channel_id, message_id, token = address.split(" ")
    payload, *overflow = payloads(answer)
    if overflow:
        return False
    if token and client.application_id:
        with suppress(discord.HTTPException):  # A token lasts 15 minutes.
            webhook = discord.Webhook.partial(client.application_id, token, client=client)
            webhook.proxy, webhook.proxy_auth = client.http.proxy, client.http.proxy_auth  # A webhook has no proxy.
            await persist(lambda: webhook.edit_message(int(message_id), **payload.as_edit))
            return True
    with suppress(discord.HTTPException):
        channel = client.get_partial_messageable(int(channel_id))
        message = channel.get_partial_message(int(message_id))
        edited = await persist(lambda: message.edit(**payload.as_edit))
        if answer.reply and answer.reply.reacts and edited.reference and edited.reference.message_id:
            answered = channel.get_partial_message(edited.reference.message_id)
            await react(answered, answer.reaction, undo_as=client.user)
        return True
    return False


async def react(message: discord.PartialMessage, emoji: str, *, undo_as: discord.ClientUser | None = None) -> None:
    """With the bot as `undo_as`, its earlier reaction is taken back. A failure costs only the reaction."""
    try:
        with explain_refusals():
            for old in (await message.fetch()).reactions if undo_as else ():
                if undo_as and old.me and old.emoji != emoji and old.emoji in REACTIONS.values():
                    await old.remove(undo_as)
            if emoji:
                await message.add_reaction(emoji)
    except EmotoneError as error:
        log_failure("react to a message, which takes the Add Reactions permission", error)
