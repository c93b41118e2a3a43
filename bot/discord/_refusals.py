"""Turns Discord's refusals into one line for the owner."""

from collections.abc import Iterator
from contextlib import contextmanager

import discord

from emotone.engine._errors import EmotoneError

_NO_PERMISSION = (50001, 50013)
_INTERACTION_EXPIRED = 10062


@contextmanager
def explain_refusals(channel_id: int | None = None) -> Iterator[None]:
    """Discord's own wording is left out, since it can quote what was sent."""
    try:
        yield
    except discord.HTTPException as error:
        if channel_id and error.code in _NO_PERMISSION:
            raise EmotoneError(
                f"The bot lacks a permission in Discord channel {channel_id}. Give it View Channel, Send Messages, "
                "Send Messages in Threads and Attach Files there."
            ) from None
        if error.code == _INTERACTION_EXPIRED:
            raise EmotoneError("Discord waits 3 seconds for a command to be acknowledged, and gave up.") from None
        raise EmotoneError(f"Discord refused the request (HTTP {error.status}, error {error.code}).") from None
