"""discord.py gives up on a request whose connection drops. This does not."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

import aiohttp

Result = TypeVar("Result")

_PAUSE_SECONDS = (0, 2, 5, 15, 30)
"""Together well within the few minutes for which Discord remembers a nonce."""


async def persist(request: Callable[[], Awaitable[Result]]) -> Result:
    """`request` must be safe to repeat: an edit, or a send with a nonce."""
    for pause in _PAUSE_SECONDS:
        try:
            return await request()
        except (aiohttp.ClientError, OSError):
            await asyncio.sleep(pause)
    return await request()
