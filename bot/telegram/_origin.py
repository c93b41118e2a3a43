"""Who an update came from, and where."""

from dataclasses import dataclass, field

from telegram import Chat, MaybeInaccessibleMessage, Message

from emotone.engine import Conversation

PLATFORM = "telegram"
_GENERAL_TOPIC = 1
"""The id that we give a forum's General topic, which has none, so that it can have settings of its own."""


@dataclass(frozen=True)
class Origin:
    sender: int
    """A user, or below zero the group or channel in whose name someone writes."""
    chat: Chat
    topic: int | None
    message_id: int
    name: str = field(default="", repr=False)

    @classmethod
    def of(cls, message: MaybeInaccessibleMessage, sender: int, name: str = "") -> "Origin":
        # Outside topics, `message_thread_id` marks a mere chain of replies.
        topic = message.message_thread_id if isinstance(message, Message) and message.is_topic_message else None
        return cls(sender, message.chat, topic, message.message_id, name)

    @property
    def conversation(self) -> Conversation:
        server = None if self.chat.type == Chat.PRIVATE else str(self.chat.id)
        topic = self.topic or (_GENERAL_TOPIC if self.chat.is_forum else None)
        return Conversation(
            PLATFORM, str(self.sender), server, str(topic) if topic else None, name=self.name if server else ""
        )

    @property
    def is_anonymous_admin(self) -> bool:
        return self.sender < 0 and self.sender == self.chat.id


def name_of(message: Message) -> str:
    """The sender's display name. An anonymous admin has none, as the group's title is not theirs."""
    if chat := message.sender_chat:
        return "" if chat == message.chat else chat.title or ""
    return message.from_user.full_name if message.from_user else ""


def sender_of(message: Message) -> int | None:
    """The sender's id, or None for a bot. For someone who writes as a group or a channel, it is that chat's id."""
    if message.sender_chat:
        return message.sender_chat.id
    return message.from_user.id if message.from_user and not message.from_user.is_bot else None
