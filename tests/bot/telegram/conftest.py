import asyncio
from contextlib import AsyncExitStack

import pytest

from emotone.bot.telegram import _retrying
from emotone.bot.telegram._standalone import serve
from tests.support.telegram_server import TelegramServer
from tests.support.waiting import PATIENCE, until


class RunningBot:
    def __init__(self, desk, telegram):
        self.desk, self._telegram = desk, telegram
        self.stop, self.connection = asyncio.Event(), []
        self.serving = asyncio.create_task(serve(desk, self.stop, self.connection.append))

    async def settle(self):
        """Wait until everything said so far has been answered, or left unanswered."""
        await self._telegram.confirmed()
        async with asyncio.timeout(PATIENCE):
            while await self.desk.engine._store.inbox.pending("telegram"):  # noqa: ASYNC110
                await asyncio.sleep(0.02)

    async def abort(self):
        """End it as the supervisor does when it has waited long enough."""
        self.stop.set()
        await until(lambda: not self._telegram.polling)
        while not self.serving.done():
            self.serving.cancel()
            await asyncio.wait([self.serving], timeout=0.1)

    async def close(self):
        self.stop.set()
        if not self.serving.done():
            await asyncio.wait_for(self.serving, 30)


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(_retrying, "PAUSE_SECONDS", (0.01,))


@pytest.fixture
async def telegram():
    async with TelegramServer() as server:
        yield server


@pytest.fixture
async def start_bot(telegram, make_desk, responder):
    """`await start_bot(direct_messages=False)`: keywords are keys of the config's telegram section."""
    async with AsyncExitStack() as stack:

        async def start(**keys):
            bot = RunningBot(await make_desk(telegram=telegram.config | keys), telegram)
            stack.push_async_callback(bot.close)
            await until(lambda: bot.connection or bot.serving.done())
            return bot

        yield start
        responder.release()


@pytest.fixture
async def bot(start_bot):
    return await start_bot()
