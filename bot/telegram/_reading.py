"""Reads what a Telegram message says, and to whom."""

import re
from typing import NamedTuple

from telegram import Message, MessageEntity, User

from emotone.bot._answers import is_remove
from emotone.bot.telegram._markup import actions_on, restore_mentions
from emotone.bot.telegram._origin import sender_of

_COMMAND = re.compile(r"/(\w+)(?:@(\w+))?[.!?]*(.*)", re.DOTALL | re.ASCII)
_BLOCK_OF_NOBODY = re.compile(r"((?:un)?block)(\s+(?:here|everywhere))?", re.IGNORECASE)
# Not `effective_attachment`, which also counts a host's payments and games.
_MEDIA = ("sticker", "photo", "voice", "video", "video_note", "animation", "audio", "document", "story")
_SHARED = ("contact", "location", "poll", "dice")


class Typed(NamedTuple):
    name: str
    addressee: str | None
    arguments: str


def command_in(message: Message) -> Typed | None:
    """A forwarded /forget is something to talk about, not an order."""
    marked = any(entity.type == MessageEntity.BOT_COMMAND and entity.offset == 0 for entity in message.entities)
    found = _COMMAND.fullmatch(message.text or "") if marked and not message.forward_origin else None
    return Typed(found[1].lower(), found[2], found[3].strip()) if found else None


def complete_arguments(name: str, arguments: str, message: Message) -> str:
    if name == "start":
        return ""  # An invite link adds a word of its own.
    block, replied = _BLOCK_OF_NOBODY.fullmatch(arguments), replied_to(message)
    if name == "settings" and block and replied and (member := sender_of(replied)):
        return f"{block[1]} {member}{block[2] or ''}"
    return arguments


def replied_to(message: Message) -> Message | None:
    """In a topic, a message that replies to nothing comes as a reply to the topic's creation."""
    replied = message.reply_to_message
    return None if replied is None or replied.forum_topic_created else replied


def quote_of(own_message: Message) -> str | None:
    """The text of one of the model's replies. A notice is never context."""
    return restore_mentions(own_message.text or "") if any(map(is_remove, actions_on(own_message))) else None


def mentions(message: Message, me: User) -> bool:
    entities = {**message.parse_entities(), **message.parse_caption_entities()}
    return any(
        entity.user == me or (entity.type == MessageEntity.MENTION and text.lower() == me.name.lower())
        for entity, text in entities.items()
    )


def words_of(message: Message, me: User) -> str:
    mention = rf"(?<!\w){re.escape(me.name)}\b[,:]? ?"
    return re.sub(mention, "", message.text or message.caption or "", flags=re.IGNORECASE).strip()


def has_attachment(message: Message) -> bool:
    return any(getattr(message, kind) for kind in (*_MEDIA, *_SHARED))
