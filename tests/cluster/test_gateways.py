"""Several gateways of one bot, on one PostgreSQL."""

import asyncio
import json
from contextlib import AsyncExitStack

import discord
import pytest

from emotone.bot.telegram import _shared_intake
from emotone.engine._conversation import Conversation
from emotone.engine._store.postgres import shared_inbox
from tests.bot.discord.conftest import Bot
from tests.bot.discord.reading import MENTION, said
from tests.cluster.servers import reserve_port
from tests.support.database import query
from tests.support.discord_payloads import ADA, GENERAL, SERVER
from tests.support.telegram_server import ANN
from tests.support.waiting import eventually, until, until_called

pytestmark = pytest.mark.usefixtures("postgres")

WEBHOOK = {"webhook_url": "https://bot.example.org/telegram", "webhook_secret": "a-secret"}


@pytest.fixture
async def webhooks(telegram, start_bot):
    """Two gateways, each with the `port` of its webhook."""
    with reserve_port() as first, reserve_port() as second:
        bots = []
        for port in (first.getsockname()[1], second.getsockname()[1]):
            bots.append(await start_bot(**WEBHOOK, webhook_port=port))
            bots[-1].port = port
        yield bots


async def post(telegram, bot, text, **how):
    update = {"update_id": next(telegram.update_ids), "message": telegram.message(text, **how)}
    assert await telegram.post_to_webhook(bot.port, update) == 200
    return update


async def test_an_update_posted_to_both_gets_one_reply(telegram, webhooks):
    update = {"update_id": 1, "message": telegram.message("hi")}
    for _ in range(2):
        await asyncio.gather(*(telegram.post_to_webhook(bot.port, update) for bot in webhooks))
        await webhooks[0].settle()
    assert [post.body for post in telegram.posts] == ["content: hi"]


async def test_a_users_updates_act_as_in_one_process_wherever_they_land(telegram, webhooks, responder):
    first, second = webhooks
    responder.hold()
    await post(telegram, first, "one")
    await responder.asked(1)
    for bot, text in ((second, "/emotion sad"), (first, "two"), (second, "three")):
        await post(telegram, bot, text)
    await until(lambda: sorted(bot.desk.engine.queued for bot in webhooks) == [0, 3])
    responder.release()
    await first.settle()
    assert [post.body for post in telegram.posts[1:]] == ["content: one", "sad: two\nthree"]
    for bot, emotion in zip(webhooks, ("proud", "angry"), strict=True):
        await post(telegram, bot, f"/retry {emotion}")
        await bot.settle()
        assert (len(telegram.posts), telegram.posts[-1].body) == (3, f"{emotion}: two\nthree")


async def test_users_are_spread_and_a_stopped_gateways_go_to_the_other(telegram, webhooks, responder, monkeypatch):
    monkeypatch.setattr(shared_inbox, "GRACE_SECONDS", 0)
    first, second = webhooks
    users = range(100, 120)
    responder.hold()
    for user in users:
        await post(telegram, second, f"from {user}", user=user)
    await responder.asked(len(users))
    assert all(bot.desk.engine.queued for bot in webhooks)
    await first.abort()
    responder.release()
    await second.settle()
    assert sorted((post.chat, post.body) for post in telegram.posts) == [(u, f"content: from {u}") for u in users]


async def test_a_gateway_that_only_lost_its_session_keeps_its_users(telegram, start_bot, responder, home, monkeypatch):
    monkeypatch.setattr(_shared_intake, "SWEEP_SECONDS", 0.05)
    responder.hold()
    first = await start_bot()
    telegram.say("hi")
    await responder.asked(1)
    with reserve_port() as holder:
        second = await start_bot(**WEBHOOK, webhook_port=holder.getsockname()[1])
    peers = first.desk.engine._store.peers
    async with peers._lock:  # Keeps it from coming back at once.
        query(home, f"SELECT pg_terminate_backend({peers._pid})")
        await until_called(second.desk.engine._store.peers, "members", 6)  # A sweep asks twice.
    await until(lambda: peers.sessions == 2)
    monkeypatch.setattr(shared_inbox, "GRACE_SECONDS", 0)
    await until_called(second.desk.engine._store.peers, "members", 6)
    assert second.desk.engine.queued == 0
    responder.release()
    await until(lambda: telegram.posts)


@pytest.mark.parametrize("command", ["/forget", "/privacy off"])
async def test_erasing_spares_the_messages_that_came_after_it(telegram, start_bot, store, monkeypatch, command):
    async def one_at_a_time(share, but):
        """As if each were committed just after the one before was collected."""
        return [] if but else (await own(share, but))[:1]

    own = shared_inbox.SharedInbox.own
    monkeypatch.setattr(shared_inbox.SharedInbox, "own", one_at_a_time)
    monkeypatch.setattr(_shared_intake, "SWEEP_SECONDS", 0.05)
    sender = Conversation("telegram", str(ANN))
    await store.inbox.add(sender, "1:1", "an earlier one, which nobody collects")
    for number, text in enumerate((command, "later")):
        update = {"update_id": number, "message": telegram.message(text)}
        await store.inbox.add(sender, f"4242:{number}", json.dumps(update))
    await (await start_bot()).settle()
    assert [post.body for post in telegram.posts][1:] == ["content: later"]


async def test_an_update_from_a_copied_store_is_answered_and_another_bots_is_not(telegram, start_bot, store):
    sender = Conversation("telegram", str(ANN))
    for bot_id in (1, 4242):
        update = {"update_id": 7, "message": telegram.message(f"to {bot_id}")}
        await store.inbox.add(sender, f"{bot_id}:7", json.dumps(update))
    await start_bot()
    assert (await telegram.next_post()).body == "content: to 4242"

    async def only_the_others_is_left():
        return [event for event, _ in await store.inbox.pending("telegram")] == ["1:7"]

    await eventually(only_the_others_is_left)


@pytest.fixture
async def start_shards(server, make_desk, responder, monkeypatch):
    async def no_pause(*_, **__):
        pass

    monkeypatch.setattr(discord.Client, "before_identify_hook", no_pause)
    async with AsyncExitStack() as stack:

        async def start(**keys):
            bot = Bot(server, make_desk)
            stack.push_async_callback(bot.stop)
            await bot.start(**keys)
            await until(lambda: bot.reports[-1:] == [True])
            return bot

        yield start
        responder.release()


async def test_shards_are_spread_over_processes_that_share_their_users(server, start_shards, responder, home):
    count = next(count for count in range(3, 20) if (int(SERVER) >> 22) % count)
    with_server = await start_shards(shard_count=count, shard_ids=list(range(1, count)))
    assert (server.api.syncs, with_server.reports.count(True)) == (0, 1)
    with_dms = await start_shards(shard_count=count, shard_ids=[0])
    assert server.api.syncs == 1
    assert said(await server.ask(f"{MENTION} one", ADA, GENERAL)) == "content: one"
    responder.hold()
    await server.say(f"{MENTION} two", ADA, GENERAL)
    await responder.asked(2)
    assert (with_server.desk.engine.queued, with_dms.desk.engine.queued) == (1, 0)
    assert "erased" in (await server.command("forget", ADA))["content"]
    responder.release()
    await with_server.desk.drain()
    assert (query(home, "SELECT * FROM conversations"), server.api.sent.empty()) == ([], True)
    await server.gateway.drop(shard=[1, count])
    await until(lambda: with_server.reports[-2:] == [False, True])


async def test_two_processes_on_one_shard_show_one_reply(server, start_shards, responder, home):
    bots = [await start_shards(shard_count=1) for _ in range(2)]
    assert said(await server.ask("hi")) == "content: hi"
    await until(lambda: sum(request.endswith("/messages") for request in server.api.requests) == 2)
    await asyncio.gather(*(bot.desk.drain() for bot in bots))
    assert (len(server.api.messages), len(responder.requests)) == (1, 1)
    assert query(home, "SELECT count(*) FROM exchanges") == [(1,)]
