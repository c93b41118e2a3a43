"""Conversations, their store, the guards and inference."""

from typing import TYPE_CHECKING

from emotone.engine._conversation import Conversation
from emotone.engine._emotions import EMOTIONS
from emotone.engine._errors import EmotionError, EmotoneError
from emotone.engine._reply import Reply

__all__ = ["EMOTIONS", "Conversation", "EmotionError", "EmotoneError", "Engine", "Reply"]

if TYPE_CHECKING:
    from emotone.engine._engine import Engine
else:

    def __getattr__(name):
        # Training and `emotone --help` import this package too, and need no database library.
        if name != "Engine":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from emotone.engine._engine import Engine

        return Engine
