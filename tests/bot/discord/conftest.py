import asyncio

import pytest
from discord.gateway import DiscordWebSocket
from discord.http import Route
from yarl import URL

from emotone.bot.discord._standalone import serve
from tests.support.discord_payloads import ADMIN
from tests.support.discord_server import DiscordServer


class Bot:
    """The standalone bot, in this process."""

    def __init__(self, server, make_desk):
        self.reports = []
        self._server = server
        self._make_desk = make_desk
        self._stop = asyncio.Event()
        self._serving = None

    async def start(self, **discord):
        """Keywords are keys of the config's [discord]. A bot that is running is stopped first."""
        await self.stop()
        self.desk = await self._make_desk(discord=self._server.config | discord)
        self._stop.clear()
        self._serving = asyncio.create_task(serve(self.desk, self._stop, self.reports.append))
        connecting = asyncio.create_task(self._server.connected())
        await asyncio.wait([self._serving, connecting], return_when=asyncio.FIRST_COMPLETED)
        connecting.cancel()
        if self._serving.done():
            await self.ended()

    async def stop(self):
        self._stop.set()
        await self.ended()

    async def ended(self):
        serving, self._serving = self._serving, None
        if serving:
            await asyncio.wait_for(serving, 30)

    async def has_no_more_to_say(self):
        """Events are taken in order, so once a later one is answered, all earlier ones have reached the Desk."""
        answer = await self._server.command("start", ADMIN)
        await self.desk.drain()
        return answer["content"].startswith("Hi, I'm Emotone") and self._server.api.sent.empty()


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr("emotone.bot.discord._requests._FIRST_PAUSE_SECONDS", 0.001)


@pytest.fixture
async def server(monkeypatch):
    async with DiscordServer() as opened:
        monkeypatch.setattr(Route, "BASE", opened.config["api_url"])
        monkeypatch.setattr(DiscordWebSocket, "DEFAULT_GATEWAY", URL(opened.config["gateway_url"]))
        yield opened


@pytest.fixture
async def idle_bot(server, make_desk, responder):
    bot = Bot(server, make_desk)
    yield bot
    responder.release()
    await bot.stop()


@pytest.fixture
async def bot(idle_bot):
    await idle_bot.start()
    return idle_bot
