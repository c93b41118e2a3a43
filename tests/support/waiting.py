import asyncio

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
