"""Repeats the requests that Discord fails, and turns those that it refuses into one line for the owner."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

import discord
from tenacity import AsyncRetrying, retry_if_exception, stop_before_delay, wait_exponential

from emotone.bot._proxy import CONNECTION_ERRORS
from emotone.engine import EmotoneError

Result = TypeVar("Result")

_FIRST_PAUSE_SECONDS = 0.5
_PATIENCE_SECONDS = 70
"""Well within the few minutes for which Discord remembers a nonce."""
_NO_PERMISSION = (50001, 50013)
_INTERACTION_EXPIRED = 10062


async def persist(request: Callable[[], Awaitable[Result]]) -> Result:
    """discord.py gives up on a 503 or a dropped connection. This tries again, and raises the last error in the end."""

    async def attempt() -> Result:
        return await request()

    return await AsyncRetrying(
        retry=retry_if_exception(_may_pass),
        wait=wait_exponential(_FIRST_PAUSE_SECONDS),
        stop=stop_before_delay(_PATIENCE_SECONDS),
        reraise=True,
    )(attempt)


def _may_pass(error: BaseException) -> bool:
    return error.status >= 500 if isinstance(error, discord.HTTPException) else isinstance(error, CONNECTION_ERRORS)


def no_permission(channel_id: int) -> EmotoneError:
    return EmotoneError(
        f"The bot lacks a permission in Discord channel {channel_id}. Give it View Channel, Send Messages, "
        "Send Messages in Threads and Attach Files there."
    )


@contextmanager
def explain_refusals(channel_id: int | None = None) -> Iterator[None]:
    """Discord's own wording is left out, since it can quote what was sent."""
    try:
        yield
    except discord.HTTPException as error:
        if channel_id and error.code in _NO_PERMISSION:
            raise no_permission(channel_id) from None
        if error.code == _INTERACTION_EXPIRED:
            raise EmotoneError("Discord waits 3 seconds for a command to be acknowledged, and gave up.") from None
        raise EmotoneError(f"Discord refused the request (HTTP {error.status}, error {error.code}).") from None
    except CONNECTION_ERRORS as error:
        raise EmotoneError(f"Cannot reach Discord ({type(error).__name__}). Check the network.") from None


async def is_in_any(client: discord.Client, user_id: int, servers: frozenset[str]) -> bool:
    """Asks Discord: without the members intent nobody is cached, and the server may be on another shard."""
    for server in servers:
        with suppress(discord.NotFound, discord.Forbidden):
            await client.http.get_member(server, user_id)
            return True
    return False
