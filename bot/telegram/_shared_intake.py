"""The Intake of one of several gateways. It commits any update that reaches it, and answers those dealt to it."""

import asyncio
import json
import time
from contextlib import suppress

from telegram import Bot

from emotone.bot._desk.desk import Desk
from emotone.bot.telegram._intake import Intake
from emotone.bot.telegram._origin import PLATFORM
from emotone.bot.telegram._router import RoutedUpdate
from emotone.engine import StoreError, log_failure

SWEEP_SECONDS = 1.0


class SharedIntake(Intake):
    def __init__(self, desk: Desk, bot: Bot) -> None:
        super().__init__(desk, bot)
        self._share = desk.engine.events.share(PLATFORM, self._router.event_prefix)
        self._begun: set[str] = set()
        self._answered: set[str] = set()
        """Events that were answered, but are not yet marked finished in the inbox."""
        self._wake = asyncio.Event()
        self._next_sweep = 0.0
        self._watching: list[asyncio.Task[None]] = []

    async def resume(self) -> None:
        await self._share.join()
        await self._share.sweep()
        self._watching.append(asyncio.create_task(self._watch()))

    async def drain(self) -> None:
        """What is dealt to it after this, or left by a cancellation, goes to the other gateways or the next run."""
        try:
            for task in self._watching:
                task.cancel()
                await asyncio.wait([task])
            await self._share.close_to_new_users()
            with suppress(StoreError):
                await self._collect()
            await super().drain()
        finally:
            for task in self._tasks:  # Other gateways will take these over.
                task.cancel()
            await self._share.leave()

    async def _commit(self, event: str, routed: RoutedUpdate, payload: str) -> None:
        # Even an update for this gateway is read back from the inbox, behind that user's earlier ones.
        if await self._share.add(routed.origin.conversation, event, payload):
            self._wake.set()

    async def _finish(self, event: str) -> None:
        self._answered.add(event)
        await super()._finish(event)
        self._answered.discard(event)
        self._begun.discard(event)

    def _start(self, event: str, routed: RoutedUpdate) -> None:
        if event not in self._begun:
            self._begun.add(event)
            super()._start(event, routed)

    def _sweep_now(self) -> None:
        self._next_sweep = 0
        self._wake.set()

    async def _watch(self) -> None:
        with self._share.listening(on_events=self._wake.set, on_gateways=self._sweep_now):
            while True:
                self._wake.clear()
                try:
                    if time.monotonic() >= self._next_sweep:
                        self._next_sweep = time.monotonic() + SWEEP_SECONDS
                        await self._sweep()
                    await self._collect()
                except Exception as error:
                    log_failure("read Telegram's inbox", error)
                with suppress(TimeoutError):
                    async with asyncio.timeout(SWEEP_SECONDS):
                        await self._wake.wait()

    async def _sweep(self) -> None:
        before = self._share.gateways
        await self._share.sweep()
        if self._share.gateways != before:  # Users change gateways, so our last reply to one may be stale.
            self._desk.forget_last_replies()
        for event in list(self._answered):
            await self._finish(event)

    async def _collect(self) -> None:
        for event, payload in await self._share.own(but=self._begun):
            if read := self._read(json.loads(payload)):
                self._start(*read)
            else:
                await self._finish(event)
