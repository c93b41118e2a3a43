"""Reads a Telegram message of any kind as plain words, with whose they are, and finds the command in it."""

import re
from dataclasses import replace
from typing import Any, NamedTuple

from telegram import (
    Document,
    Message,
    MessageEntity,
    MessageOrigin,
    MessageOriginChannel,
    MessageOriginChat,
    MessageOriginHiddenUser,
    MessageOriginUser,
    User,
)

from emotone.bot._desk.arrival import Content, TextFile, is_text_file, join_lines
from emotone.bot._outlet import is_remove
from emotone.bot.telegram._markup import actions_on, restore_mentions
from emotone.bot.telegram._origin import name_of, sender_of
from emotone.bot.telegram._retrying import persist

_COMMAND = re.compile(r"/(\w{1,64})(?:@(\w+))?(?![\w/@])[.!?]*(.*)", re.DOTALL | re.ASCII)
_BLOCK_OF_NOBODY = re.compile(r"((?:un)?block)(\s+(?:here|everywhere))?", re.IGNORECASE)
# Not `effective_attachment`, which also counts a host's payments and games.
_MEDIA = frozenset(
    {"animation", "audio", "live_photo", "paid_media", "photo", "sticker", "story", "video", "video_note", "voice"}
    | {"contact", "dice", "giveaway", "giveaway_winners", "location", "voice_note"}
)
_QUOTE_ENTITIES = (MessageEntity.BLOCKQUOTE, MessageEntity.EXPANDABLE_BLOCKQUOTE)
_QUOTE_BLOCKS = ("blockquote", "pullquote")


class Typed(NamedTuple):
    name: str
    addressee: str | None
    arguments: str


def read(message: Message, me: User, *, answers_us: bool) -> tuple[Content, bool]:
    """What the message holds, with what it replies to, and whether its sender mentions the bot."""
    content, mentioned = _without_mention(_content(message, me), me)
    replied, private = replied_to(message), message.chat.type == message.chat.PRIVATE
    selection = Content(message.quote.text) if message.quote else None
    if not (content or mentioned):  # A pin, a payment, and the like.
        return content, False
    if replied and not answers_us:
        above, heard = _without_mention(_content(replied, me), me)
        own = sender_of(replied) == sender_of(message)
        if selection:
            above = selection.passed_on(own=_wrote(replied, replied.forward_origin))
        content = content.in_reply_to(above, sender=name_of(replied), own=own, heard=heard or private)
    elif message.external_reply and selection:
        content = selection.passed_on(own=_wrote(message, message.external_reply.origin)) + content
    return content, mentioned


def command_in(content: Content) -> Typed | None:
    """Find the command by a pattern, since Telegram does not mark one in a code span or a rich message."""
    found = _COMMAND.fullmatch(content.typed)
    return Typed(found[1].lower(), found[2], found[3].strip()) if found else None


def complete_arguments(name: str, arguments: str, message: Message) -> str:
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


def _content(message: Message, me: User) -> Content:
    fields = message.to_dict()  # The library keeps what is newer than itself, such as a rich message, only here.
    content = _text(message, me) + _rich_block(fields.get("rich_message", {})) + Content(_listed(message))
    content += Content(message.sticker.emoji or "" if message.sticker else "")
    content += _document(message.document) + Content(media=any(map(fields.get, _MEDIA)))
    return content.passed_on(own=_wrote(message, message.forward_origin)) if message.forward_origin else content


def _wrote(message: Message, origin: MessageOrigin | None) -> bool:
    """Whether the message's sender is the author of what it passes on."""
    match origin:
        case MessageOriginUser():
            return origin.sender_user.id == sender_of(message)
        case MessageOriginChat():
            return origin.sender_chat.id == sender_of(message)
        case MessageOriginChannel():
            return origin.chat.id == sender_of(message)
        case MessageOriginHiddenUser():
            return message.from_user is not None and origin.sender_user_name == message.from_user.full_name
    return origin is None


def _without_mention(content: Content, me: User) -> tuple[Content, bool]:
    typed, mentions = re.subn(rf"(?<!\w){re.escape(me.name)}\b[,:]? ?", "", content.typed, flags=re.IGNORECASE)
    return replace(content, typed=typed.strip()), mentions > 0


def _text(message: Message, me: User) -> Content:
    """The message's text or caption. Only block quotes and mentions of the bot need more than copying."""
    units = (message.text or message.caption or "").encode("utf-16-le", "surrogatepass")

    def between(start: int, end: int) -> str:
        return units[2 * start : 2 * end].decode("utf-16-le", "replace")

    typed, quotes, position = [], [], 0
    for entity in sorted(message.entities or message.caption_entities, key=lambda entity: entity.offset):
        if entity.offset >= position and (entity.type in _QUOTE_ENTITIES or entity.user == me):
            typed.append(between(position, entity.offset))
            position = entity.offset + entity.length
            if entity.user:
                typed.append(me.name)
            else:
                quotes.append(between(entity.offset, position))
    return Content("".join([*typed, between(position, len(units))]), quotation=join_lines(*quotes))


def _listed(message: Message) -> str:
    if poll := message.poll:
        return join_lines(poll.question, poll.description, *(option.text for option in poll.options), poll.explanation)
    if checklist := message.checklist:
        return join_lines(checklist.title, *(task.text for task in checklist.tasks))
    if added := message.checklist_tasks_added:
        return join_lines(*(task.text for task in added.tasks))
    return message.poll_option_added.option_text if message.poll_option_added else ""


def _document(document: Document | None) -> Content:
    if document is None or not document.file_size or not is_text_file(document.file_name):
        return Content(media=document is not None)

    async def download() -> bytearray:
        return await (await document.get_file()).download_as_bytearray()

    return Content(files=(TextFile(document.file_size, lambda: persist(download)),))


def _rich_block(block: dict[str, Any]) -> Content:
    """A block, a list's item, or the whole message. All kinds keep their words under the same few keys."""
    rows = (" ".join(map(_rich_text, row)) for row in block.get("cells", ()))
    inner = [_rich_block(child) for child in (*block.get("blocks", ()), *block.get("items", ()))]
    heading, caption = _rich_text(block.get("summary")), _rich_text(block.get("caption"))
    typed = join_lines(heading, _rich_text(block), *rows, *(child.typed for child in inner), caption)
    media = any(map(block.get, _MEDIA)) or any(child.media for child in inner)
    content = Content(typed, quotation=join_lines(*(child.quotation for child in inner)), media=media)
    return content.passed_on(own=False) if block.get("type") in _QUOTE_BLOCKS else content


def _rich_text(text: object) -> str:
    if isinstance(text, dict):
        return _rich_text(text.get("text") or text.get("alternative_text") or text.get("expression"))
    if isinstance(text, list | tuple):
        return "".join(map(_rich_text, text))
    return text if isinstance(text, str) else ""
