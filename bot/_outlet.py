"""What passes between the Desk and a front end, and how the Engine's reply becomes what is shown."""

import re
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import groupby
from typing import Protocol

from emotone.bot._feelings import REACTIONS
from emotone.engine import Conversation, Kind, Reply

FOOTNOTE_BREAK = "\n\n"
BY_MENTION = "Mention me, reply to me, or use /chat."
REMOVE = "remove"
AGAIN = "again"
OTHER_EMOTION = "other"


@dataclass(frozen=True)
class Message:
    """Something a user wrote, other than a command, as plain words. Bots' messages are not passed on."""

    conversation: Conversation
    id: str | None
    """The platform's id of the message, used to detect a redelivery."""
    text: str = field(repr=False)
    """The user's own words, without the mention of the bot."""
    addressed: bool = True
    """It is private, mentions the bot by name, or replies to it."""
    mention_free: bool = False
    """The channel needs no mention."""
    addresses_others: bool = False
    """It mentions or replies to another member, a role or everyone."""
    attachment: bool = False
    """It holds a picture, a recording or a file."""
    withheld: bool = False
    """The platform kept its text from the bot."""
    quoted_reply: str | None = field(default=None, repr=False)
    """The unescaped text of the model's reply that this message answers, if it answers one."""
    quotation: str = field(default="", repr=False)
    """Someone else's words, which the user forwarded, quoted or replied to."""
    replying_to: str = field(default="", repr=False)
    """The display name of whoever else wrote the message that it replies to."""
    refusal: str | None = None
    """Why its text file was not read, worded for the user."""


@dataclass(frozen=True)
class Listing:
    """How a picker lists a choice. Those of one group stand together."""

    group: str = ""
    icon: str = ""
    """The group's emoji."""
    description: str = ""


@dataclass(frozen=True)
class Button:
    label: str
    action: str
    """At most 64 bytes, for `Desk.press`. It holds all the state, so buttons outlive a restart."""
    listing: Listing = Listing()


@dataclass(frozen=True)
class File:
    name: str
    content: bytes = field(repr=False)


@dataclass(frozen=True)
class Answer:
    """Plain text, never markup, with what goes beside it."""

    text: str = field(repr=False)
    kind: Kind = "notice"
    footnote: str = ""
    private: bool = False
    """Show it to the user alone, if the outlet is an interaction."""
    quiet: bool = False
    buttons: tuple[Button, ...] = ()
    """At most five."""
    picker: tuple[Button, ...] = ()
    """More choices than one Discord menu holds: a keyboard, or several menus."""
    file: File | None = None
    readable_file: File | None = None
    """What `file` holds for programs, in a form for people."""
    reaction: str = ""
    """An emoji to put on the message that this answers."""
    receipt: str = ""
    """For a personal answer that cannot be sent privately: what the place may be told was done."""
    reply: Reply | None = None
    """The Engine's reply, if this answer shows one."""

    @property
    def files(self) -> list[File]:
        return [file for file in (self.file, self.readable_file) if file]

    def picker_rows(self, most: int) -> list[list[Button]]:
        """The picker's choices, with each group starting a new row."""
        groups = [list(group) for _, group in groupby(self.picker, lambda choice: choice.listing.group)]
        return [group[start : start + most] for group in groups for start in range(0, len(group), most)]

    def parts(self, limit: int, escape: Callable[[str], str] = str) -> list[str]:
        """The messages to send. Buttons and the file go with the last."""
        return split_text(f"{self.text}{FOOTNOTE_BREAK}{self.footnote}", limit, escape)


class Outlet(Protocol):
    """The way back to the place that one event came from.

    A method may raise. An EmotoneError is logged as one line, so use it for a missing permission.
    """

    @property
    def is_interaction(self) -> bool:
        """The event must be answered, and an answer can be shown to its user alone."""

    @property
    def how_to_reach(self) -> str:
        """What /help tells the members of a server or group to do, as one sentence."""

    async def typing(self) -> None:
        """Show "typing" once. The Desk renews it."""

    async def send(self, answer: Answer) -> str | None:
        """Return the message's id, if it can be edited later."""

    async def edit(self, message_id: str, answer: Answer) -> bool:
        """Return False if the message is gone, or the answer does not fit in it."""

    async def whisper(self, answer: Answer) -> bool:
        """Send it for the user's eyes alone, and return False if they cannot be reached that way."""

    async def remove(self) -> None:
        """Delete the message whose button was pressed."""

    async def is_admin(self) -> bool:
        """Whether the user may manage this server or group, right now."""

    async def is_moderator(self) -> bool:
        """Whether the user may delete other people's messages here, right now."""

    async def is_member(self, servers: frozenset[str]) -> bool:
        """Whether the user is in any of these servers or groups. One that the bot cannot see does not count."""


def button(conversation: Conversation, label: str, command: str) -> Button:
    """A button that runs a command, such as `emotion proud`, for this user and no other."""
    return Button(label, action_for(conversation, command))


def action_for(conversation: Conversation, command: str) -> str:
    return f"{conversation.user}|{command}"


def read_action(action: str) -> tuple[str, str]:
    """A button's owner and its command."""
    owner, _, command = action.rpartition("|")
    return owner, command


def is_remove(action: str) -> bool:
    """Only the model's public replies carry this button, so it also tells them from notices."""
    return read_action(action)[1] == REMOVE


def present(reply: Reply, conversation: Conversation) -> Answer:
    tag = f"[{reply.reply_emotion}]" if reply.tagged and reply.reply_emotion else None
    commands = {}
    if key := reply.retry_key:
        commands = {"Try again": f"{AGAIN} {key}", "Another emotion": f"{OTHER_EMOTION} {key}"}
    if reply.kind == "reply" and not conversation.private:
        commands["Remove"] = REMOVE
    return Answer(
        reply.text,
        reply.kind,
        footnote="\n".join(filter(None, [tag, reply.first_use, reply.reminder])),
        private=reply.kind in ("notice", "error"),
        quiet=reply.quiet,
        buttons=tuple(button(conversation, label, command) for label, command in commands.items()),
        reaction=REACTIONS.get((reply.reply_emotion or "").partition("+")[0], "") if reply.reacts else "",
        reply=reply,
    )


def split_text(text: str, limit: int, escape: Callable[[str], str] = str) -> list[str]:
    """Escaped parts of at most `limit` UTF-16 units, cut at a line's or a word's end where one is near.

    Each part is escaped alone, so no cut falls inside an escape.
    """
    parts = []
    rest = text.strip()
    while rest:
        cut = _fitting_length(rest, limit, escape)
        if cut < len(rest):
            cut = _break_before(rest, cut)
        parts.append(escape(rest[:cut].rstrip()))
        rest = rest[cut:].lstrip()
    return parts


def _fitting_length(text: str, limit: int, escape: Callable[[str], str]) -> int:
    def units(length: int) -> int:
        return len(escape(text[:length]).encode("utf-16-le", "surrogatepass")) // 2

    if len(text) <= limit and units(len(text)) <= limit:
        return len(text)
    return max(1, bisect_right(range(1, min(len(text), limit) + 1), limit, key=units))


def _break_before(text: str, cut: int) -> int:
    for separator in (r"\n", r"\s"):
        if breaks := [found.start() for found in re.compile(separator).finditer(text, cut // 2 + 1, cut + 1)]:
            return breaks[-1]
    return cut
