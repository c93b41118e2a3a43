"""From what a person sent to what the Desk is handed. Each platform's `_reading.py` makes the Arrival."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from pathlib import PurePath

import charset_normalizer

from emotone.bot._desk.desk import Desk
from emotone.bot._outlet import Message, Outlet
from emotone.engine import Locks, log_failure, notices

_FETCHING_SECONDS = 10
_MOST_BYTES_PER_CHARACTER = 4
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
"""What editors save English text in. Given a free choice, the library misreads short texts."""
_UNREADABLE = "I couldn't read that file. Please send it again, as plain text."


@dataclass(frozen=True)
class TextFile:
    size: int
    download: Callable[[], Awaitable[bytes | bytearray]]
    own: bool = True


def is_text_file(name: str | None) -> bool:
    return PurePath(name or "").suffix.lower() in (".txt", ".md")


def join_lines(*texts: str | None) -> str:
    return "\n".join(stripped for text in texts if text and (stripped := text.strip()))


@dataclass(frozen=True, repr=False)
class Content:
    """What a message holds, as plain words, sorted by whose they are."""

    typed: str = ""
    """The writer's words in this very message. Only they can be a command."""
    earlier: str = ""
    """The writer's words from another message."""
    quotation: str = ""
    """Someone else's words."""
    files: tuple[TextFile, ...] = ()
    media: bool = False
    """It holds something that has no words to read, such as a picture."""
    context: "Content | None" = None
    """The message that it replies to. A reply uses it, while a command or a crisis check does not."""
    replying_to: str = ""
    """The display name of that message's sender, if it is someone else."""

    def __bool__(self) -> bool:
        return self.has_words or self.media

    def __add__(self, other: "Content") -> "Content":
        return Content(
            join_lines(self.typed, other.typed),
            join_lines(self.earlier, other.earlier),
            join_lines(self.quotation, other.quotation),
            self.files + other.files,
            self.media or other.media,
        )

    @property
    def has_words(self) -> bool:
        return bool(self.typed or self.earlier or self.quotation or self.files)

    def passed_on(self, *, own: bool) -> "Content":
        """This content in a user's forward or reply. It is their `own` if they wrote it."""
        if own:
            return replace(self, typed="", earlier=join_lines(self.earlier, self.typed))
        files = tuple(replace(file, own=False) for file in self.files)
        return Content(quotation=join_lines(self.quotation, self.earlier, self.typed), files=files, media=self.media)

    def in_reply_to(self, replied: "Content", *, sender: str, own: bool, heard: bool) -> "Content":
        """Add the replied-to message as context, unless it is the user's `own` and the bot has `heard` it already.

        A bare mention under the user's own message asks for a reply to that message.
        """
        if own and not self:
            return replied
        if own and heard:
            return self
        return replace(self, context=replied.passed_on(own=own), replying_to="" if own else sender)


@dataclass(frozen=True)
class Arrival:
    message: Message
    """Who wrote, where and to whom. Its text is empty until `read` fills it in."""
    content: Content
    command: tuple[str, str] | None = field(default=None, repr=False)
    """Its name, and what was typed after it."""
    screen_only: bool = False
    """It is answered only if it discloses a crisis. Edits and other bots' commands are like this."""

    @property
    def wants_reply(self) -> bool:
        return not self.screen_only and (self.command is None or self.command[0] == "chat")

    async def read(self, limit: int, deadline: float) -> "Arrival":
        """Files that cannot fit in `limit` characters are refused without being downloaded."""
        content, refusal, pasted = self.content, None, []
        if content.context and self.wants_reply:
            content = content.context + content
        if sum(file.size for file in content.files) > limit * _MOST_BYTES_PER_CHARACTER:
            refusal = notices.too_long(limit).text
        elif content.files:
            try:
                async with asyncio.timeout_at(deadline):
                    pasted = [(file.own, _decode(await file.download())) for file in content.files]
            except Exception as error:
                log_failure("read a text file", error)
                refusal = _UNREADABLE
        typed = self.command[1] if self.command else content.typed
        message = replace(
            self.message,
            text=join_lines(content.earlier, *(text for own, text in pasted if own), typed),
            quotation=join_lines(content.quotation, *(text for own, text in pasted if not own)),
            replying_to=self.content.replying_to,
            attachment=content.media,
            refusal=refusal,
        )
        return replace(self, message=message)

    async def hand_to(self, desk: Desk, outlet: Outlet) -> None:
        message = self.message
        if self.screen_only:
            await desk.screen(message, outlet)
        elif self.command and not self.wants_reply:
            beside = join_lines(message.text.removesuffix(self.command[1].strip()), message.quotation)
            await desk.command(message.conversation, *self.command, outlet, event=message.id, quotation=beside)
        elif message.refusal:  # A reply to the caption alone would pretend that the file was read.
            await desk.screen(message, outlet)
            await desk.message(replace(message, text="", quotation=""), outlet)
        elif self.command and (message.text or not message.quotation):
            await desk.command(
                message.conversation,
                "chat",
                message.text,
                outlet,
                event=message.id,
                quotation=message.quotation,
                replying_to=message.replying_to,
            )
        else:
            await desk.message(message, outlet)


class ArrivalOrder:
    """Reading a message can take a download. This keeps a later one, such as /forget, from overtaking it."""

    def __init__(self) -> None:
        self._locks = Locks()

    @asynccontextmanager
    async def turn(self, sender: int) -> AsyncIterator[float]:
        """Yield the deadline for all fetching. It runs from the call, so slow downloads do not add up."""
        deadline = asyncio.get_running_loop().time() + _FETCHING_SECONDS
        async with self._locks[sender]:
            yield deadline


def _decode(data: bytes | bytearray) -> str:
    """Raises IndexError if it is not text."""
    return str(charset_normalizer.from_bytes(data, cp_isolation=_ENCODINGS, threshold=1)[0])
