import asyncio
from unittest.mock import patch

PATIENCE = 120
"""Seconds. It only keeps a failure from hanging the run, so it allows for starting a process on a busy machine."""


async def until(condition):
    async with asyncio.timeout(PATIENCE):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.005)


async def eventually(condition):
    """`until`, for a condition that must be awaited."""
    async with asyncio.timeout(PATIENCE):
        while not await condition():  # noqa: ASYNC110
            await asyncio.sleep(0.02)


async def until_called(owner, method, times):
    """Wait until a coroutine method has returned that many more times. It shows that a loop has had its chance."""
    real, results = getattr(owner, method), []

    async def counted(*arguments):
        results.append(result := await real(*arguments))
        return result

    with patch.object(owner, method, counted):
        await until(lambda: len(results) >= times)
