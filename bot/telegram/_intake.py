"""Commits each update to the inbox before Telegram is told that it arrived, so that a crash loses none."""

import asyncio
import json
from contextlib import suppress
from typing import Any

from telegram import Bot, Update

from emotone.bot._desk.desk import Desk
from emotone.bot.telegram._origin import PLATFORM
from emotone.bot.telegram._router import RoutedUpdate, Router
from emotone.engine import StoreError, log_failure

_COMMIT_SECONDS = 1


class Intake:
    def __init__(self, desk: Desk, bot: Bot) -> None:
        self._desk = desk
        self._bot = bot
        self._router = Router(bot)
        self._tasks: set[asyncio.Task[None]] = set()

    async def resume(self) -> None:
        """Answer what an earlier run acknowledged and did not finish."""
        try:
            pending = await self._desk.engine.events.pending(PLATFORM)
        except StoreError as error:
            log_failure("read Telegram's inbox", error)
            return
        for event, payload in pending:
            # An event id that differs means that the update went to another bot which used this home.
            if (read := self._read(json.loads(payload))) and read[0] == event:
                self._start(*read)

    async def take(self, update: dict[str, Any]) -> None:
        """The update may be acknowledged once this returns. What is not for us is never stored."""
        if (read := self._read(update)) is None or not await read[1].is_for_us(self._desk):
            return
        event, routed = read
        try:
            await self._commit(event, routed, json.dumps(update))
        except StoreError as error:
            # Answer it anyway, so that the user gets an apology, or help in a crisis.
            log_failure("save a Telegram update", error)
            self._start(event, routed)

    async def drain(self) -> None:
        """Cancelling this cancels the replies, which stay in the inbox for the next run."""
        await asyncio.gather(*self._tasks)

    async def _commit(self, event: str, routed: RoutedUpdate, payload: str) -> None:
        adding = asyncio.ensure_future(self._desk.engine.events.accept(routed.origin.conversation, event, payload))
        if not (await asyncio.wait([adding], timeout=_COMMIT_SECONDS))[0]:
            self._start(event, routed)  # A disclosure must not wait for a slow store.
            with suppress(StoreError):  # The reply will log the store's failure.
                await adding
        elif adding.result():
            self._start(event, routed)

    async def _finish(self, event: str) -> None:
        await self._desk.engine.events.finish(PLATFORM, event)

    def _read(self, data: dict[str, Any]) -> tuple[str, RoutedUpdate] | None:
        try:
            update = Update.de_json(data, self._bot)
            routed = self._router.route(update)
        except Exception as error:
            log_failure("read a Telegram update", error)
            return None
        return (self._router.event_id(update), routed) if routed else None

    def _start(self, event: str, routed: RoutedUpdate) -> None:
        task = asyncio.create_task(self._answer(event, routed))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _answer(self, event: str, routed: RoutedUpdate) -> None:
        await routed.run(self._desk)
        try:
            await self._finish(event)
        except StoreError as error:
            log_failure("clear a Telegram update from the inbox", error)
