"""Takes the updates that Telegram posts to us."""

import asyncio
import hmac
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from aiohttp import web
from telegram import Bot
from telegram.error import BadRequest, NetworkError, RetryAfter

from emotone.bot._config import TelegramConfig
from emotone.bot.telegram._intake import Intake
from emotone.bot.telegram._router import UPDATE_KINDS
from emotone.engine._errors import EmotoneError
from emotone.engine._failures import logger

_SECRET_HEADER = "X-Telegram-Bot-Api-Secret-Token"
_CLOSING_SECONDS = 5
_CHECK_SECONDS = 300


async def listen(bot: Bot, intake: Intake, connected: Callable[[bool], None], config: TelegramConfig) -> None:
    """Runs until it is cancelled. The webhook stays set, so that Telegram keeps what arrives until the next start."""
    assert config.webhook_url and config.webhook_secret
    secret = config.webhook_secret.get_secret_value()
    runner = web.AppRunner(_receiver(intake, secret), access_log=None, shutdown_timeout=_CLOSING_SECONDS)
    await runner.setup()
    try:
        await web.TCPSite(runner, config.webhook_host, config.webhook_port).start()
        await _keep_set(bot, config.webhook_url, secret, config.webhook_connections, connected)
    except OSError as error:
        raise EmotoneError(
            f"The webhook cannot listen: {error.strerror}. Change telegram.webhook_host or telegram.webhook_port."
        ) from None
    except BadRequest as error:
        raise EmotoneError(
            f"Telegram refuses telegram.webhook_url ({error.message}). It must be HTTPS, on port 443, 80, 88 or 8443."
        ) from None
    finally:
        await runner.cleanup()


async def _keep_set(bot: Bot, url: str, secret: str, connections: int, connected: Callable[[bool], None]) -> None:
    """A webhook that was removed, or that Telegram cannot reach, would otherwise look like a quiet day."""
    claim = partial(
        bot.set_webhook, url, max_connections=connections, allowed_updates=UPDATE_KINDS, secret_token=secret
    )
    await claim()
    connected(True)
    while True:
        await asyncio.sleep(_CHECK_SECONDS)
        with suppress(NetworkError, RetryAfter):
            info = await bot.get_webhook_info()
            unreachable = bool(info.pending_update_count and info.last_error_message)
            if info.url != url:
                logger.warning("Another program with this Telegram token replaced the webhook. Stop that program.")
                await claim()
            elif unreachable:
                logger.warning("Telegram cannot reach the webhook (%s). Check the proxy.", info.last_error_message)
            connected(not unreachable)


def _receiver(intake: Intake, secret: str) -> web.Application:
    async def receive(request: web.Request) -> web.Response:
        if not hmac.compare_digest(request.headers.get(_SECRET_HEADER, "").encode(errors="replace"), secret.encode()):
            raise web.HTTPForbidden
        try:
            update = await request.json()
        except ValueError:
            raise web.HTTPBadRequest from None
        await intake.take(update)
        return web.Response()

    application = web.Application()
    application.router.add_post("/{path:.*}", receive)  # A proxy may or may not keep the path.
    return application
