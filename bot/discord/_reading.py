"""Reads Discord's events as the Desk's conversations and messages."""

import re

import discord
from discord.abc import Snowflake

from emotone.bot._answers import is_remove
from emotone.bot._outlet import Message
from emotone.bot.discord._components import button_actions
from emotone.bot.discord._markup import unescape
from emotone.engine._conversation import Conversation

_PLATFORM = "discord"
_MENTION = re.compile(r"<@[!&]?(\d{1,20})>")
_CUSTOM_EMOJI = re.compile(r"<a?(:\w+:)\d+>")


def is_from_a_person(message: discord.Message) -> bool:
    """Joins, pins and new threads are messages too, in the name of the member who caused them."""
    return not message.author.bot and message.type in (discord.MessageType.default, discord.MessageType.reply)


def interaction_conversation(interaction: discord.Interaction) -> Conversation:
    # With a user install, people's DMs with each other have no server, but others read them.
    among_people = interaction.channel_id if interaction.context.private_channel else None
    return _conversation(interaction.user, interaction.guild_id or among_people, interaction.channel)


def read_message(message: discord.Message, channel: Snowflake, bot_id: int, mention_free: frozenset[str]) -> Message:
    """`channel` is the message's own, or that channel as fetched from Discord."""
    conversation = _conversation(message.author, _server_id(message), channel)
    # Discord offers the role that it made for the bot beside the bot itself, under the same name.
    role = message.guild and message.guild.self_role
    ours = {bot_id, role.id} if role else {bot_id}
    mentioned = {*message.raw_mentions, *message.raw_role_mentions}
    mentioned |= {user.id for user in message.mentions} | {role.id for role in message.role_mentions}
    replied_to = _replied_to(message)
    answered = replied_to if replied_to and replied_to.author.id == bot_id else None
    others = (mentioned | {(replied_to or message).author.id}) - ours - {message.author.id}
    attachment = bool(message.attachments or message.stickers or message.message_snapshots or message.poll)
    # Without the content intent, a reply comes blank unless it pings a message that was no command's answer.
    withheld = not (conversation.private or message.content or attachment)
    return Message(
        conversation,
        str(message.id),
        _plain_text(message, ours),
        addressed=conversation.private or bool(mentioned & ours) or bool(answered and not withheld),
        mention_free=bool(mention_free & {conversation.channel, conversation.thread}),
        addresses_others=bool(others) or "@everyone" in message.content or "@here" in message.content,
        attachment=attachment,
        withheld=withheld,
        quoted=unescape(answered.content) if answered and any(map(is_remove, button_actions(answered))) else None,
    )


def _replied_to(message: discord.Message) -> discord.Message | None:
    resolved = message.reference and message.reference.resolved
    return resolved if isinstance(resolved, discord.Message) else None


def _server_id(message: discord.Message) -> int | None:
    if isinstance(message.channel, discord.PartialMessageable):
        return message.channel.guild_id
    return message.guild.id if message.guild else None


def _conversation(user: discord.abc.User, server_id: int | None, channel: Snowflake | None) -> Conversation:
    if server_id is None:
        return Conversation(_PLATFORM, str(user.id))
    roles = frozenset(str(role.id) for role in user.roles) if isinstance(user, discord.Member) else frozenset()
    if isinstance(channel, discord.Thread):
        return Conversation(_PLATFORM, str(user.id), str(server_id), str(channel.parent_id), str(channel.id), roles)
    return Conversation(_PLATFORM, str(user.id), str(server_id), str(channel.id) if channel else None, roles=roles)


def _plain_text(message: discord.Message, ours: set[int]) -> str:
    """Names in place of the ids that Discord sends, which would mean nothing to the model."""
    names = {user.id: user.display_name for user in message.mentions}
    names |= {role.id: role.name for role in message.role_mentions} | dict.fromkeys(ours, "")
    text = _MENTION.sub(lambda found: names.get(int(found[1]), "someone"), message.content)
    return re.sub(r"^\s*[,:]\s", "", _CUSTOM_EMOJI.sub(r"\1", text)).strip()
