"""Replaces a reply that was sent earlier, as a message or through an interaction."""

from contextlib import suppress

import discord

from emotone.bot._outlet import Answer
from emotone.bot.discord._posts import posts
from emotone.bot.discord._requests import persist


def address_of(message: discord.Message, interaction: discord.Interaction | None = None) -> str:
    """What the Desk keeps as the message's id. Where the bot is no member, only the interaction's token can edit."""
    return f"{message.channel.id} {message.id} {interaction.token if interaction else ''}"


async def edit(client: discord.Client, address: str, answer: Answer) -> bool:
    channel_id, message_id, token = address.split(" ")
    post, *overflow = posts(answer)
    if overflow:
        return False
    if token and client.application_id:
        with suppress(discord.HTTPException):  # A token lasts 15 minutes.
            webhook = discord.Webhook.partial(client.application_id, token, client=client)
            webhook.proxy, webhook.proxy_auth = client.http.proxy, client.http.proxy_auth  # It inherits neither.
            await persist(lambda: webhook.edit_message(int(message_id), **post.as_edit))
            return True
    with suppress(discord.HTTPException):
        message = client.get_partial_messageable(int(channel_id)).get_partial_message(int(message_id))
        await persist(lambda: message.edit(**post.as_edit))
        return True
    return False
