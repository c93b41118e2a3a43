"""What one Discord message holds, as plain words: its text, poll, files, embeds and components."""

import asyncio
import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial

import discord

from emotone.bot._desk.arrival import Content, TextFile, is_text_file, join_lines
from emotone.bot._proxy import CONNECTION_ERRORS
from emotone.bot.discord._requests import persist

# Each span ends at the next mark of its kind, which keeps the search linear. Single asterisks stay: *hugs*.
_MARKUP = re.compile(
    r"""
    \\ (?P<escaped> [^\w\s] | _ )
    | ``` (?:\w+\n)? (?P<block> [^`]+ ) ```
    | ``? (?P<code> [^`]+ ) ``?
    | <? (?P<link> https?://[^\s<>]+ ) >?
    | \[ (?P<label> [^\[\]]+ ) \]\( <?https?://[^\s()\[\]]+ \)
    | \|\| (?P<spoiler> [^|]+ ) \|\|
    | ~~ (?P<struck> [^~]+ ) ~~
    | (?<![\w*]) \*{2,3} (?P<bold> [^*]+ ) \*{2,3} (?!\w)
    | (?<!\w) _{1,3} (?P<slanted> [^_]+ ) _{1,3} (?!\w)
    | ^ (?P<heading> \#{1,3} | -\# ) [ ]
    | <@ [!&]? (?P<mention> \d{1,20} ) > (?P<comma> [,:]? [ ]? )
    | <\# (?P<channel> \d{1,20} ) >
    | <a? (?P<emoji> :\w+: ) \d+ >
    | < (?P<command> /[-\w ]+ ) :\d+ >
    | <t: (?P<time> \d{1,11} | -\d{1,10} ) (?: : (?P<style> [a-zA-Z] ) )? >
    | <id: (?P<page> [-a-z]+ ) (?: :\d+ )? >
    """,
    re.MULTILINE | re.VERBOSE,
)
_LITERAL = ("escaped", "block", "code", "link", "emoji", "command", "page")
_STYLED = ("label", "spoiler", "struck", "bold", "slanted")
_BLOCK_QUOTE = re.compile(r"```[^`]+```|^>>> (?P<rest>(?s:.*))|^> (?P<line>.*)\n?", re.MULTILINE)
_TIME_FORMATS = {"d": "%d %B %Y", "t": "%H:%M UTC"}
_EPOCH = datetime.fromtimestamp(0, UTC)


def own_ids(message: discord.Message, bot_id: int) -> set[int]:
    """The ids that mention the bot: its own, and that of the role which Discord creates with the same name."""
    role = message.guild and message.guild.self_role
    return {bot_id, role.id} if role else {bot_id}


async def read_sticker(item: discord.StickerItem, client: discord.Client, deadline: float) -> Content:
    """Its emoji, or else a name in the form of a custom emoji. A message carries only a sticker's own name."""
    sticker: discord.Sticker | None = client.get_sticker(item.id)
    with suppress(discord.HTTPException, *CONNECTION_ERRORS):
        async with asyncio.timeout_at(deadline):
            sticker = sticker or await item.fetch()
    # A server's sticker has one related emoji: itself, its name, or a custom one's id. Discord's own have keywords.
    related = sticker.emoji if isinstance(sticker, discord.GuildSticker) else ""
    tags = sticker.tags if isinstance(sticker, discord.StandardSticker) else [related]
    emoji = next((tag for tag in tags if tag and unicodedata.category(tag[0]) == "So"), None)
    return Content(emoji or f":{related if related and not related.isdecimal() else item.name}:")


class ContentReader:
    """Reads a message, or a snapshot that it forwards, with names for the ids that would mean nothing to the model."""

    def __init__(self, message: discord.Message, bot_id: int, *, keep_ids: bool = False) -> None:
        self._message = message
        self._ours = own_ids(message, bot_id)
        self._keep_ids = keep_ids

    def read(self, part: discord.Message | discord.MessageSnapshot) -> Content:
        texts = [file for file in part.attachments if is_text_file(file.filename)]
        poll = part.poll if isinstance(part, discord.Message) else None
        asked = [poll.question, *(answer.text for answer in poll.answers)] if poll else []
        typed, quotes = _split_block_quotes(part.content)
        # Only a link's preview or an app can put words in an embed or a component.
        shown = [*(text for embed in part.embeds for text in _embed_texts(embed)), *_component_texts(part.components)]
        return Content(
            join_lines(self._plain(typed), *asked, *(file.description for file in part.attachments)),
            quotation=self._plain(join_lines(*quotes, *shown)),
            files=tuple(TextFile(file.size, partial(persist, file.read)) for file in texts),
            media=bool(part.embeds) or len(part.attachments) > len(texts),
        )

    def _plain(self, text: str) -> str:
        return _MARKUP.sub(self._replace, text)

    def _replace(self, found: re.Match[str]) -> str:
        if mention := found["mention"]:
            if int(mention) in self._ours:
                return ""
            return found[0] if self._keep_ids else self._name(int(mention)) + found["comma"]
        if channel := found["channel"]:
            return self._channel_name(int(channel))
        if seconds := found["time"]:
            layout = _TIME_FORMATS.get((found["style"] or "").lower(), "%d %B %Y, %H:%M UTC")
            return (_EPOCH + timedelta(seconds=int(seconds))).strftime(layout)
        if styled := next(filter(None, found.group(*_STYLED)), None):
            return self._plain(styled)
        return next(filter(None, found.group(*_LITERAL)), "")

    def _name(self, snowflake: int) -> str:
        guild = self._message.guild
        if user := discord.utils.get([*self._message.mentions, self._message.author], id=snowflake):
            return user.display_name
        return role.name if guild and (role := guild.get_role(snowflake)) else "someone"

    def _channel_name(self, snowflake: int) -> str:
        """A reply must not give away the name of a channel that is hidden from the writer."""
        guild, author = self._message.guild, self._message.author
        channel = guild and guild.get_channel_or_thread(snowflake)
        rules = channel.parent if isinstance(channel, discord.Thread) and not channel.is_private() else channel
        if channel and isinstance(rules, discord.abc.GuildChannel) and isinstance(author, discord.Member):
            return f"#{channel.name}" if rules.permissions_for(author).view_channel else "a channel"
        return "a channel"


def _split_block_quotes(text: str) -> tuple[str, list[str]]:
    quotes = [found["rest"] or found["line"] for found in _BLOCK_QUOTE.finditer(text)]
    return _BLOCK_QUOTE.sub(lambda found: "" if found.lastgroup else found[0], text), quotes


def _embed_texts(embed: discord.Embed) -> list[str | None]:
    fields = [text for field in embed.fields for text in (field.name, field.value)]
    return [embed.title, embed.description, *fields, embed.footer.text]


def _component_texts(components: object) -> Iterator[str]:
    for component in components if isinstance(components, list) else ():
        if isinstance(component, discord.TextDisplay):
            yield component.content
        yield from _component_texts(getattr(component, "children", None))
