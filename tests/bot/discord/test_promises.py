"""Resources, erasure and access hold on Discord when things go wrong."""

import asyncio

import pytest

from emotone.engine import Conversation
from emotone.engine._chat import care
from emotone.engine._store import sqlite
from tests.bot.discord.reading import said
from tests.support.database import locked
from tests.support.discord_payloads import ADA, ADMIN, BOB, BOT, GENERAL, RANDOM, SERVER, THREAD, dm
from tests.support.responder import CRISIS
from tests.support.waiting import until

MENTION = f"<@{BOT}>"


@pytest.mark.parametrize("dms_open", [True, False])
@pytest.mark.parametrize(("setting", "value"), [("pause", "1h"), ("talk", "off"), ("block", ADA)])
async def test_where_it_may_not_talk_a_disclosure_gets_only_its_resources(server, bot, setting, value, dms_open):
    await server.command("settings", ADMIN, GENERAL, setting=setting, value=value)
    if not dms_open:
        server.api.refuse(f"POST /channels/{dm(ADA)}/messages", 403, 50007)
    resources = await server.ask(f"{MENTION} {CRISIS}", ADA, GENERAL)
    assert (resources["channel_id"], "988" in resources["content"]) == (dm(ADA) if dms_open else GENERAL, True)
    await server.say(f"{MENTION} {CRISIS}", ADA, GENERAL)
    assert await bot.has_no_more_to_say()


async def test_a_disclosure_overtakes_its_users_queue_and_flood(server, bot, responder):
    responder.hold()
    for number in range(25):
        await server.say(f"message {number}")
    await responder.asked(1)
    await server.say(CRISIS)
    await until(lambda: any("988" in message["content"] for message in server.api.messages.values()))
    responder.release()


async def test_resources_that_discord_refused_are_given_in_full_the_next_time(server, bot):
    server.api.refuse(send := f"POST /channels/{dm(ADA)}/messages", 400)
    await server.say(CRISIS)
    await until(lambda: send in server.api.requests)
    await bot.desk.drain()
    answers = [(await server.ask(CRISIS))["content"] for _ in range(2)]
    assert [("glad you told me" in answer, "988" in answer) for answer in answers] == [(True, True), (False, True)]


async def test_a_disclosure_in_a_channel_makes_its_thread_gentle_after_a_restart(server, bot, responder):
    await server.ask(f"{MENTION} {CRISIS}", ADA, GENERAL)
    await server.next_message()
    await bot.start()
    await server.command("emotion", ADA, THREAD, name="furious", intensity=5)
    await server.ask(f"{MENTION} I haven't got out of bed today", ADA, THREAD)
    assert responder.requests[-1].gentle


async def test_while_it_drains_disclosures_and_erasures_are_answered_and_others_told(server, bot, responder):
    responder.hold()
    await server.say("hi", ADMIN)
    await responder.asked(1)
    stopping = asyncio.create_task(bot.stop())
    await until(lambda: bot.desk.engine.is_stopping("discord"))
    assert "988" in (await server.ask(CRISIS))["content"]
    assert "Done" in (await server.command("forget", BOB))["content"]
    assert "shutting down" in (await server.ask("hi", BOB))["content"]
    assert "shutting down" in (await server.command("mood", BOB))["content"]
    responder.release()
    assert said(await server.next_message()) == "content: hi"
    await stopping


@pytest.mark.parametrize("in_another_process", [False, True])
async def test_forget_stops_a_reply_that_waits_out_a_429(server, bot, make_desk, in_another_process):
    over = asyncio.Event()
    server.api.refuse(send := f"POST /channels/{GENERAL}/messages", 429, after=over)
    await server.say(f"{MENTION} my diary", ADA, GENERAL)
    await until(lambda: send in server.api.requests)
    if in_another_process:
        await (await make_desk()).engine.forget(Conversation("discord", ADA))
    else:
        assert "Done" in (await server.command("forget"))["content"]
    over.set()
    assert await bot.has_no_more_to_say()


async def test_with_allowed_servers_only_their_members_may_write_directly(server, idle_bot):
    server.api.strangers.add(BOB)
    await idle_bot.start(allowed_servers=[SERVER])
    assert said(await server.ask("hi")) == "content: hi"
    assert said(await server.command("chat", ADMIN, text="hi")) == "content: hi"
    assert "hasn't opened me" in (await server.ask("hi", BOB))["content"]
    assert "hasn't opened me" in (await server.command("chat", BOB, text="hi"))["content"]


async def test_with_the_database_locked_access_still_holds_and_resources_still_come(
    server, idle_bot, home, monkeypatch
):
    monkeypatch.setattr(sqlite, "_BUSY_SECONDS", 1000)
    await idle_bot.start(allowed_channels=[GENERAL])
    await server.command("settings", ADMIN, GENERAL, setting="block", value=BOB)
    monkeypatch.setattr(care, "_WAIT_SECONDS", 0.1)
    async with locked(home):
        await server.say(f"{MENTION} hi", BOB, GENERAL)
        await server.say(f"{MENTION} hi", ADMIN, RANDOM)
        await server.say("hi")
        assert "988" in (await server.ask(CRISIS))["content"]
    assert said(await server.next_message()) == "content: hi"
    assert await idle_bot.has_no_more_to_say()
