"""Long polling. The library's own stalls for good on an update that it cannot parse, and dies silently on a 401."""

from collections.abc import Callable
from typing import Any

from cachetools import TTLCache
from telegram import Bot
from telegram.error import Conflict, EndPointNotFound, InvalidToken, TelegramError

from emotone.bot.telegram._intake import Intake
from emotone.bot.telegram._retrying import retrying
from emotone.bot.telegram._router import UPDATE_KINDS
from emotone.engine import logger

_POLL_SECONDS = 25
_REPEAT_WARNING_SECONDS = 600


async def poll(bot: Bot, intake: Intake, connected: Callable[[bool], None]) -> None:
    """Runs until it is cancelled, or the token is rejected."""
    await bot.delete_webhook()
    connected(True)
    warned: TTLCache[str, bool] = TTLCache(16, _REPEAT_WARNING_SECONDS)

    def report(error: BaseException) -> bool:
        """Return whether to try again."""
        if not isinstance(error, TelegramError) or isinstance(error, InvalidToken):
            return False
        connected(False)
        if (warning := _explain(error)) not in warned:
            warned[warning] = True
            logger.warning(warning)
        return True

    offset = None
    while True:
        async for attempt in retrying(report):
            with attempt:
                # After a failure it does not wait for updates, so that a recovery shows at once.
                updates = await _fetch(bot, offset, _POLL_SECONDS if attempt.retry_state.attempt_number == 1 else 0)
        connected(True)
        for update in updates:
            await intake.take(update)
        # Each offset is sent only once, since after an idle week Telegram's ids may restart below it.
        offset = updates[-1]["update_id"] + 1 if updates else None


async def _fetch(bot: Bot, offset: int | None, wait: int) -> list[dict[str, Any]]:
    """Fetch updates as plain JSON, so that one which cannot be parsed does not block the others."""
    query = {"offset": offset, "timeout": wait, "allowed_updates": UPDATE_KINDS}
    try:
        # The library sends this as getUpdates. Spelt `getUpdates` or `get_updates`, it causes a warning.
        return list(await bot.do_api_request("get_Updates", query, read_timeout=wait + 10))
    except EndPointNotFound:
        raise InvalidToken from None


def _explain(error: TelegramError) -> str:
    if isinstance(error, Conflict):
        return "Another program is taking this Telegram bot's messages. Stop it, or give it a token of its own."
    return f"Lost the connection to Telegram ({type(error).__name__}). Trying again until it is back."
