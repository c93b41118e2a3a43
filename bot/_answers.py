"""Turns the Engine's replies into what a front end shows."""

from emotone.bot._outlet import Answer, Button
from emotone.engine._conversation import Conversation
from emotone.engine._reply import Reply

REMOVE = "remove"


def button(conversation: Conversation, label: str, command: str) -> Button:
    """A button that runs a command, such as `emotion proud`, for this user and no other."""
    return Button(label, f"{conversation.user}|{command}")


def read_action(action: str) -> tuple[str, str]:
    """A button's owner and its command."""
    owner, _, command = action.rpartition("|")
    return owner, command


def is_remove(action: str) -> bool:
    """Only the model's public replies carry this button, so it also tells them from notices."""
    return read_action(action)[1] == REMOVE


def present(reply: Reply, conversation: Conversation) -> Answer:
    tag = f"[{reply.reply_emotion}]" if reply.tagged and reply.reply_emotion else None
    removable = reply.kind == "reply" and not conversation.private
    return Answer(
        reply.text,
        reply.kind,
        footnote="\n".join(filter(None, [tag, reply.first_use])),
        private=reply.kind in ("notice", "error"),
        quiet=reply.quiet,
        buttons=(button(conversation, "Remove", REMOVE),) if removable else (),
        reply=reply,
    )
