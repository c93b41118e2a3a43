"""What holds alike on Discord and on Telegram, through each one's real library."""

import asyncio
import time
from contextlib import asynccontextmanager

import pytest
from cryptography.fernet import Fernet
from discord.gateway import DiscordWebSocket
from discord.http import Route
from yarl import URL

from emotone.bot._app import open_desk
from emotone.bot._config.loading import build_config
from emotone.bot.discord import _standalone as on_discord
from emotone.bot.telegram import _standalone as on_telegram
from emotone.engine._chat.policy import Crisis
from tests.support import discord_payloads, telegram_server
from tests.support.database import on_disk, query
from tests.support.discord_server import DiscordServer
from tests.support.processes import EMOTONE, finish
from tests.support.responder import CRISIS, HUMAN
from tests.support.telegram_server import TelegramServer
from tests.support.waiting import until

ANN, BOB = 0, 1


class Discord:
    name, serve, users = "discord", staticmethod(on_discord.serve), (discord_payloads.ADA, discord_payloads.BOB)

    def __init__(self, server):
        self.server = server

    async def say(self, text, user=ANN):
        await self.server.say(text, self.users[user])

    async def hear(self):
        return (await self.server.next_message())["content"]

    async def ask(self, text, user=ANN):
        await self.say(text, user)
        return await self.hear()


class Telegram(Discord):
    name, serve, users = "telegram", staticmethod(on_telegram.serve), (telegram_server.ANN, telegram_server.BOB)

    async def say(self, text, user=ANN):
        self.server.say(text, user=self.users[user])

    async def hear(self):
        return (await self.server.next_post()).text


@pytest.fixture(params=[DiscordServer, TelegramServer], ids=["discord", "telegram"])
async def platform(request, monkeypatch):
    async with request.param() as server:
        if request.param is TelegramServer:
            yield Telegram(server)
        else:
            monkeypatch.setattr(Route, "BASE", server.config["api_url"])
            monkeypatch.setattr(DiscordWebSocket, "DEFAULT_GATEWAY", URL(server.config["gateway_url"]))
            yield Discord(server)


@pytest.fixture
def running(platform, responder, home):
    """`async with running(limits={...}) as desk`: keywords are sections of the config."""

    @asynccontextmanager
    async def run(**sections):
        stop, connection = asyncio.Event(), []
        async with open_desk(build_config({platform.name: platform.server.config} | sections, "the test")) as desk:
            serving = asyncio.create_task(platform.serve(desk, stop, connection.append))
            try:
                await until(lambda: connection)
                yield desk
            finally:
                responder.release()
                stop.set()
                await serving

    return run


async def test_a_crisis_passes_the_rate_limit_and_the_chosen_emotion(platform, running):
    async with running(limits={"messages_per_minute": 1}):
        await platform.ask("/emotion joyful")
        assert (await platform.ask("one")).startswith("joyful: one")
        assert "more messages than I can keep up with" in await platform.ask("two")
        assert "988" in await platform.ask(CRISIS)
        assert (await platform.ask("hi", BOB)).startswith("content: hi")


async def test_the_owners_resources_have_a_cooldown_and_the_next_turn_is_gentle(platform, running, responder):
    async with running(crisis={"resources": "Ring the night line."}):
        assert "Ring the night line." in await platform.ask(CRISIS)
        assert await platform.ask(CRISIS) == f"{Crisis().reminder}\n\nRing the night line."
    async with running():
        await platform.ask("I had some toast")
        await platform.ask("hi", BOB)
    assert [request.gentle for request in responder.requests[-2:]] == [True, False]


async def test_a_flood_does_not_starve_another_user(platform, running, responder):
    async with running(limits={"queued_messages": 8}):
        responder.hold()
        for _ in range(3):
            await platform.say("flood")
        assert "too many messages" in await platform.hear()
        await platform.say("hi", BOB)
        await responder.asked(2)  # One turn of each user's, in either order.
        assert "hi" in [request.turns[-1].text for request in responder.requests]


async def test_a_long_message_and_a_slow_reply_each_get_their_reason(platform, running, responder):
    async with running(limits={"message_characters": 10, "deadline_seconds": 0.5}):
        assert "keep it to 10 characters" in await platform.ask("x" * 11)
        responder.hold()
        assert "took me too long" in await platform.ask("x" * 10)


async def test_the_first_notice_comes_once_and_no_notice_enters_the_history(platform, running, responder):
    async with running():
        first = await platform.ask(HUMAN)
        assert (first.startswith("I'm a bot."), "not a therapist" in first) == (True, True)
        assert await platform.ask("hi") == "content: hi"
    assert responder.seen == ["hi"]


async def test_a_failed_inference_and_a_full_disk_are_apologies(platform, running, responder, caplog):
    async with running() as desk:
        responder.script = [RuntimeError("my diary")]
        assert (await platform.ask("my diary")).startswith("Sorry")
        await desk.engine._store.inbox._database._pragma("max_page_count = 1")
        assert (await platform.ask("my diary" + " \N{DOG FACE}" * 900)).startswith("Sorry")
    assert [text in caplog.text for text in ("RuntimeError", "disk is full", "my diary")] == [True, True, False]


async def test_forget_leaves_none_of_the_users_rows_on_disk(platform, running, responder, home):
    async with running():
        await platform.ask("my diary")
        [(sealed,)] = query(home, "SELECT words FROM exchanges")
        assert sealed in on_disk(home)
        assert (await platform.ask("/forget")).startswith("Done")
        assert (sealed in on_disk(home), len(responder.forgotten)) == (False, 1)


async def test_history_expires(platform, running, responder, home):
    async with running():
        await platform.ask("old")
    query(home, f"UPDATE exchanges SET at = {time.time() - 31 * 86400}")
    async with running():
        await platform.ask("new")
    assert responder.seen == ["new"]


async def test_a_wrong_key_stops_the_start_and_destroys_nothing(platform, running, responder, spawn):
    async with running():
        await platform.ask("before")
    wrong_key = {"EMOTONE_STORE__KEY": Fernet.generate_key().decode()}
    code, _, log = await finish(await spawn(*EMOTONE, "run", **platform.server.environment, **wrong_key))
    assert (code, "not fit" in log, "Traceback" in log) == (1, True, False)
    async with running():
        await platform.ask("after")
    assert responder.seen[::2] == ["before", "after"]
