"""The limit on commands. Past it they are refused. An erasure is never refused, but may not flood a channel."""

import time
from dataclasses import replace

from emotone.bot._answers import present
from emotone.bot._outlet import Answer
from emotone.engine import _notices as notices
from emotone.engine._conversation import Conversation, person
from emotone.engine._rate import PerMinute


class CommandRate:
    def __init__(self, per_minute: int) -> None:
        self._rate = PerMinute(per_minute, time.monotonic)
        self._erasures = PerMinute(per_minute, time.monotonic)
        self._warnings = PerMinute(1, time.monotonic)

    def refusal(self, conversation: Conversation) -> Answer | None:
        if self._rate.allow(person(conversation)):
            return None
        return present(replace(notices.TOO_FAST, quiet=not self._warnings.allow(person(conversation))), conversation)

    def may_confirm_in_place(self, conversation: Conversation) -> bool:
        """Counts one erasure."""
        return conversation.private or self._erasures.allow(person(conversation))
