"""The limit on commands. Past it they are refused. /forget always erases, but may not flood a channel."""

import time
from dataclasses import replace

from emotone.bot._answers import present
from emotone.bot._commands import Command
from emotone.bot._outlet import Answer
from emotone.engine import _notices as notices
from emotone.engine._conversation import Conversation, person
from emotone.engine._rate import PerMinute

_NEVER_REFUSED = "forget"


class CommandRate:
    def __init__(self, per_minute: int) -> None:
        self._rate = PerMinute(per_minute, time.monotonic)
        self._warnings = PerMinute(1, time.monotonic)

    def refusal(self, command: Command, conversation: Conversation) -> Answer | None:
        """Before the command runs."""
        if command.name == _NEVER_REFUSED or self._rate.allow(person(conversation)):
            return None
        return present(replace(notices.TOO_FAST, quiet=not self._warnings.allow(person(conversation))), conversation)

    def muffle(self, command: Command, conversation: Conversation, answer: Answer) -> Answer:
        """After it has run."""
        floods = command.name == _NEVER_REFUSED and not (conversation.private or self._rate.allow(person(conversation)))
        return replace(answer, quiet=True) if floods else answer
