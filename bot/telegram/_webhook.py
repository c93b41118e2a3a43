"""Takes the updates that Telegram posts to us."""

import asyncio
import hmac
import time
from collections.abc import Callable
from contextlib import suppress

from aiohttp import web
from telegram import Bot, WebhookInfo
from telegram.error import BadRequest, NetworkError, RetryAfter

from emotone.bot._config.sections import TelegramConfig
from emotone.bot._serve.listening import listening
from emotone.bot.telegram._intake import Intake
from emotone.bot.telegram._retrying import is_passing, retrying
from emotone.bot.telegram._router import UPDATE_KINDS
from emotone.engine import EmotoneError, logger

_SECRET_HEADER = "X-Telegram-Bot-Api-Secret-Token"
_CLOSING_SECONDS = 5
_CHECK_SECONDS = 300
_RECENT_ERROR_SECONDS = 600


class Webhook:
    def __init__(self, bot: Bot, intake: Intake, connected: Callable[[bool], None], config: TelegramConfig) -> None:
        assert config.webhook_url and config.webhook_secret
        self._bot = bot
        self._intake = intake
        self._connected = connected
        self._config = config
        self._url = config.webhook_url
        self._secret = config.webhook_secret.get_secret_value()
        self._worked_at = 0.0
        """When it was last set, or last took an update."""

    async def listen(self) -> None:
        """Runs until it is cancelled. The webhook stays set, so Telegram keeps what arrives until the next start."""
        application = web.Application()
        application.router.add_post("/{path:.*}", self._receive)  # A proxy may or may not keep the path.
        host, port = self._config.webhook_host, self._config.webhook_port
        keys = "telegram.webhook_host or telegram.webhook_port"
        async with listening(application, host, port, keys, shutdown_timeout=_CLOSING_SECONDS):
            await self._set()
            while True:
                await asyncio.sleep(_CHECK_SECONDS)
                with suppress(NetworkError, RetryAfter):
                    await self._check(await self._bot.get_webhook_info())

    async def _set(self) -> None:
        try:
            await retrying(self._report)(
                self._bot.set_webhook,
                self._url,
                max_connections=self._config.webhook_connections,
                allowed_updates=UPDATE_KINDS,
                secret_token=self._secret,
            )
        except BadRequest as error:
            raise EmotoneError(
                f"Telegram refuses telegram.webhook_url ({error.message}). "
                "It must be HTTPS, on port 443, 80, 88 or 8443."
            ) from None
        self._worked_at = time.time()
        self._connected(True)

    def _report(self, error: BaseException) -> bool:
        """Return whether to try setting it again."""
        if isinstance(error, BadRequest) and "resolve host" in error.message:
            logger.warning("Telegram cannot look up the host in telegram.webhook_url. Check its DNS. Trying again.")
        elif is_passing(error):
            logger.warning("Could not set Telegram's webhook (%s). Trying again.", type(error).__name__)
        else:
            return False
        self._connected(False)
        return True

    async def _check(self, info: WebhookInfo) -> None:
        """Report a webhook that was removed or cannot be reached. Nothing else would show it."""
        if info.url != self._url:
            logger.warning("Another program with this Telegram token replaced the webhook. Stop that program.")
            await self._set()
            return
        # Telegram goes on reporting its last error long after deliveries work again.
        failed_at = info.last_error_date.timestamp() if info.last_error_date else 0
        is_current = failed_at > max(self._worked_at, time.time() - _RECENT_ERROR_SECONDS)
        unreachable = is_current and info.pending_update_count > 0
        if unreachable:
            logger.warning("Telegram cannot reach the webhook (%s). Check the proxy.", info.last_error_message)
        self._connected(not unreachable)

    async def _receive(self, request: web.Request) -> web.Response:
        given = request.headers.get(_SECRET_HEADER, "").encode(errors="replace")
        if not hmac.compare_digest(given, self._secret.encode()):
            raise web.HTTPForbidden
        try:
            update = await request.json()
        except ValueError:
            raise web.HTTPBadRequest from None
        await self._intake.take(update)
        self._worked_at = time.time()
        self._connected(True)
        return web.Response()
