"""Waits out rate limits and dropped connections."""

from collections.abc import Awaitable, Callable
from datetime import timedelta
from typing import TypeVar

from telegram.error import BadRequest, NetworkError, RetryAfter
from tenacity import AsyncRetrying, RetryCallState, retry_if_exception, stop_before_delay, wait_chain, wait_fixed

Result = TypeVar("Result")

PAUSE_SECONDS = (1, 2, 5, 15, 30)
_PATIENCE_SECONDS = 300


def retrying(may_pass: Callable[[BaseException], bool]) -> AsyncRetrying:
    """Tries again for as long as `may_pass` holds of the error."""
    return AsyncRetrying(retry=retry_if_exception(may_pass), wait=_pause, reraise=True)


def is_passing(error: BaseException) -> bool:
    # The library makes BadRequest a NetworkError.
    return isinstance(error, RetryAfter | NetworkError) and not isinstance(error, BadRequest)


async def persist(request: Callable[[], Awaitable[Result]]) -> Result:
    """Repeat a request through passing faults.

    One whose answer was lost may run twice, which is better than losing a reply.
    """

    async def attempt() -> Result:
        return await request()

    return await retrying(is_passing).copy(stop=stop_before_delay(_PATIENCE_SECONDS))(attempt)


def _pause(state: RetryCallState) -> float:
    error = state.outcome and state.outcome.exception()
    if isinstance(error, RetryAfter):
        wait = error.retry_after
        return wait.total_seconds() if isinstance(wait, timedelta) else wait
    return wait_chain(*map(wait_fixed, PAUSE_SECONDS))(state)
