"""Puts a web application on a port, for the endpoint, the monitoring and Telegram's webhook."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from aiohttp import web

from emotone.bot._config.loading import ConfigError


@asynccontextmanager
async def listening(
    application: web.Application, host: str, port: int, keys: str, **options: Any
) -> AsyncIterator[None]:
    """`keys` names the settings of the address. Leaving waits for the requests in hand."""
    runner = web.AppRunner(application, access_log=None, **options)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port).start()
        except OSError as error:
            raise ConfigError(f"Cannot listen on {host}:{port}: {error.strerror}. Change {keys}.") from None
        yield
    finally:
        await runner.cleanup()
