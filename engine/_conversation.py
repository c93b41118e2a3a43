"""Who is talking, and where."""

from dataclasses import dataclass, field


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
