"""Telegram for `emotone run`."""

import asyncio
from collections.abc import Callable, Coroutine

import httpx
from telegram import Bot
from telegram.error import InvalidToken, TelegramError
from telegram.request import HTTPXRequest

from emotone.bot._accounts import token_rejected
from emotone.bot._commands import COMMANDS
from emotone.bot._desk.desk import Desk
from emotone.bot._proxy import proxy_for
from emotone.bot.telegram._intake import Intake
from emotone.bot.telegram._polling import poll
from emotone.bot.telegram._shared_intake import SharedIntake
from emotone.bot.telegram._webhook import Webhook
from emotone.engine import logger


async def serve(desk: Desk, stop: asyncio.Event, connected: Callable[[bool], None]) -> None:
    config = desk.config.telegram
    token = config.token.get_secret_value() if config.token else ""
    try:
        async with _bot(token, config.api_url) as bot:
            await _publish_menu(bot)
            logger.info("Serving Telegram as @%s.", bot.username)
            intake = SharedIntake(desk, bot) if desk.config.store.url else Intake(desk, bot)
            try:
                await intake.resume()
                if config.webhook_url:
                    await _until(stop, Webhook(bot, intake, connected, config).listen())
                else:
                    await _until(stop, poll(bot, intake, connected))
            finally:
                await intake.drain()
            await desk.drain()
    except InvalidToken:  # Its message quotes the token.
        raise token_rejected("telegram") from None


def _bot(token: str, api_url: str) -> Bot:
    # httpx must not choose a proxy itself, yet must still read SSL_CERT_FILE, which some proxies need.
    options = {"trust_env": False, "verify": httpx.create_ssl_context()}
    request = HTTPXRequest(proxy=proxy_for(api_url), httpx_kwargs=options)
    return Bot(token, f"{api_url}/bot", f"{api_url}/file/bot", request=request, get_updates_request=request)


async def _publish_menu(bot: Bot) -> None:
    try:
        await bot.set_my_commands([(command.name, command.description) for command in COMMANDS.values()])
    except TelegramError as error:
        logger.warning("Could not update Telegram's command menu (%s). The commands still work.", type(error).__name__)


async def _until(stop: asyncio.Event, receiving: Coroutine[None, None, None]) -> None:
    tasks = asyncio.create_task(receiving), asyncio.create_task(stop.wait())
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
    if not tasks[0].cancelled():
        tasks[0].result()
