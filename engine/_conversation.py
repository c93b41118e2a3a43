"""Who is talking, and where."""

from collections.abc import Awaitable, Callable, MutableMapping
from dataclasses import dataclass, field, replace
from typing import Any

MemberCheck = Callable[[frozenset[str]], Awaitable[bool]]
"""Asks the platform whether a user is a member of any of these servers."""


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
