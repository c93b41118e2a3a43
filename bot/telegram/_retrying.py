"""Waits out rate limits and dropped connections."""

import asyncio
from collections.abc import Awaitable, Callable
from datetime import timedelta
from itertools import count
from typing import TypeVar

from telegram.error import BadRequest, NetworkError, RetryAfter, TelegramError

Result = TypeVar("Result")

PAUSE_SECONDS = (1, 2, 5, 15, 30)
_PATIENCE_SECONDS = 300


def pause_after(error: TelegramError, earlier_failures: int) -> float:
    if isinstance(error, RetryAfter):
        wait = error.retry_after
        return wait.total_seconds() if isinstance(wait, timedelta) else wait
    return PAUSE_SECONDS[min(earlier_failures, len(PAUSE_SECONDS) - 1)]


async def persist(request: Callable[[], Awaitable[Result]]) -> Result:
    """A request whose answer was lost may have been carried out, but a rare repeat is better than a lost reply."""
    failures, waited = count(), 0.0
    while True:
        try:
            return await request()
        except (RetryAfter, NetworkError) as error:
            pause = pause_after(error, next(failures))
            waited += pause
            if isinstance(error, BadRequest) or waited > _PATIENCE_SECONDS:  # BadRequest is a NetworkError.
                raise
        await asyncio.sleep(pause)
