"""Who is talking and where, and what the Engine says to them."""

import unicodedata
from collections.abc import Awaitable, Callable, MutableMapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from emotone.engine._protocol import CareKind

MemberCheck = Callable[[frozenset[str]], Awaitable[bool]]
"""Asks the platform whether a user is a member of any of these servers."""
Kind = Literal["reply", "notice", "crisis", "error"]
_NAME_CHARACTERS = 32


@dataclass(frozen=True)
class Conversation:
    """One user in one place. Without a server, the place is private."""

    platform: str
    user: str
    server: str | None = None
    """A Discord server or group DM, or a Telegram group."""
    channel: str | None = None
    """A Discord channel (for a thread, its parent), or a Telegram topic."""
    thread: str | None = None
    roles: frozenset[str] = field(default=frozenset(), compare=False)
    """The user's roles in the server, for the admins' block list."""
    name: str = field(default="", compare=False, repr=False)
    """The user's display name there. The model is told it, and it is never stored."""

    @property
    def private(self) -> bool:
        return self.server is None


def person(conversation: Conversation) -> tuple[str, str]:
    """The user, wherever on the platform they are talking."""
    return conversation.platform, conversation.user


def whole_server(conversation: Conversation) -> Conversation:
    return replace(conversation, channel=None, thread=None)


def forget_person(known: MutableMapping[Conversation, Any], user: Conversation) -> None:
    """Remove the user's conversations, in every place."""
    for conversation in [conversation for conversation in known if person(conversation) == person(user)]:
        known.pop(conversation, None)


def plain_name(name: str) -> str:
    """A display name as one would say it: short, in ordinary letters, and with no punctuation to end a sentence."""
    letters = unicodedata.normalize("NFKC", name[: 4 * _NAME_CHARACTERS])
    kept = "".join(each if unicodedata.category(each)[0] in "LMN" or each in "'\u2019-" else " " for each in letters)
    words = [word for word in kept.split() if any(map(str.isalnum, word))]
    return " ".join(words)[:_NAME_CHARACTERS].strip()


def without_surrogates(text: str) -> str:
    """JSON can carry a lone surrogate, which neither a tokenizer nor the store accepts. Each becomes a `?`."""
    return text.encode(errors="replace").decode()


@dataclass(frozen=True)
class Reply:
    kind: Kind
    """Only a `reply` comes from the model, and only its message is stored. A `crisis` is a fixed answer of care."""
    text: str = field(repr=False)
    user_emotion: str | None = field(default=None, repr=False)
    reply_emotion: str | None = field(default=None, repr=False)
    act: str | None = None
    quiet: bool = False
    """Best left unsent: it has been said already, or the bot may not talk here."""
    private_text: str | None = field(default=None, repr=False)
    """Crisis resources, to be sent privately. If a crisis reply has none, its `text` must be sent privately."""
    care: CareKind | None = field(default=None, repr=False)
    """Which kind a crisis is. On a notice, `hate`."""
    resources: str = field(default="", repr=False)
    """A crisis answer's resources alone, for when the user cannot be reached privately."""
    reminder: str | None = None
    """That it is a bot, when that is due, or whom to call just after an emergency. To be shown beside this reply."""
    first_use: str | None = None
    """What a new user must be told, to be shown beside this reply."""
    tagged: bool = False
    """The place's admins want `reply_emotion` shown."""
    replaces: bool = False
    """It takes the place of the last reply."""
    reacts: bool = False
    """The place's admins want an emoji for `reply_emotion` on the user's message."""
    retry_key: str | None = field(default=None, compare=False)
    """Names the message that it answers, for `Engine.retry`. None unless that was kept, and came with an `event`."""
    retry_after: float | None = None
    """For a refusal that ends by itself: in how many seconds."""
