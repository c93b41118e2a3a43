import asyncio


async def until(condition):
    """Wait for a condition. The timeout only keeps a failure from hanging the run."""
    async with asyncio.timeout(30):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.005)
