"""Long polling. The library's own stalls for good on an update that it cannot parse, and dies silently on a 401."""

import asyncio
from collections.abc import Callable
from typing import Any

from cachetools import TTLCache
from telegram import Bot
from telegram.error import Conflict, EndPointNotFound, InvalidToken, TelegramError

from emotone.bot.telegram._intake import Intake
from emotone.bot.telegram._retrying import pause_after
from emotone.bot.telegram._router import UPDATE_KINDS
from emotone.engine._failures import logger

_POLL_SECONDS = 25
_REPEAT_WARNING_SECONDS = 600


async def poll(bot: Bot, intake: Intake, connected: Callable[[bool], None]) -> None:
    """Runs until it is cancelled, or the token is rejected."""
    await bot.delete_webhook()
    connected(True)
    warned: TTLCache[str, bool] = TTLCache(16, _REPEAT_WARNING_SECONDS)
    offset, failures = None, 0
    while True:
        try:
            updates = await _fetch(bot, offset, wait=0 if failures else _POLL_SECONDS)
        except (InvalidToken, EndPointNotFound):
            raise InvalidToken from None
        except TelegramError as error:
            connected(False)
            if (warning := _explain(error)) not in warned:
                warned[warning] = True
                logger.warning(warning)
            await asyncio.sleep(pause_after(error, failures))
            failures += 1
            continue
        connected(True)
        for update in updates:
            await intake.take(update)
        # An offset is dropped once it has been heard: after an idle week the ids start afresh, perhaps below it.
        offset, failures = updates[-1]["update_id"] + 1 if updates else None, 0


async def _fetch(bot: Bot, offset: int | None, wait: int) -> list[dict[str, Any]]:
    """Unparsed, so that each update stands or falls alone."""
    query = {"offset": offset, "timeout": wait, "allowed_updates": UPDATE_KINDS}
    # The library sends this as getUpdates, and warns at either of its own two spellings.
    return list(await bot.do_api_request("get_Updates", query, read_timeout=wait + 10))


def _explain(error: TelegramError) -> str:
    if isinstance(error, Conflict):
        return "Another program is taking this Telegram bot's messages. Stop it, or give it a token of its own."
    return f"Lost the connection to Telegram ({type(error).__name__}). Trying again until it is back."
