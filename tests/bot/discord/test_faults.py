import asyncio

import discord
import pytest

from emotone.engine import EmotoneError
from tests.bot.discord.reading import MENTION, problems, said
from tests.support.discord_payloads import ADA, ADMIN, BOB, GENERAL, READ_ONLY, dm
from tests.support.responder import CRISIS
from tests.support.waiting import until

SEND = f"POST /channels/{GENERAL}/messages"


async def test_commands_are_synced_only_when_they_changed(server, bot):
    await bot.start()
    assert server.api.syncs == 1
    server.api.user_installs = False
    await bot.start()
    assert (server.api.syncs, server.api.commands[0]["integration_types"]) == (2, [0])
    server.api.commands.pop()  # As another program with the same token might.
    await bot.start()
    assert server.api.syncs == 3


async def test_a_failed_sync_leaves_the_bot_talking_and_is_tried_again(server, idle_bot, caplog):
    server.api.refuse("PUT /applications", 400, 30034)
    await idle_bot.start()
    assert said(await server.ask("hi")) == "content: hi"
    assert problems(caplog) == [
        "Could not update the slash commands: Discord refused the request (HTTP 400, error 30034)."
    ]
    await idle_bot.start()
    assert server.api.syncs == 1


@pytest.mark.parametrize(
    ("config", "remedy"),
    [({"token": "wrong"}, "Reset Token"), ({"mention_free_channels": [GENERAL]}, "Message Content intent")],
)
async def test_what_only_the_owner_can_fix_names_the_remedy(idle_bot, config, remedy):
    with pytest.raises(EmotoneError, match=remedy):
        await idle_bot.start(**config)


@pytest.mark.parametrize(
    ("code", "error", "text"),
    [
        (4004, EmotoneError, "rejects the token"),
        (4011, EmotoneError, "shard"),
        (4012, discord.ConnectionClosed, "4012"),
    ],
)
async def test_a_fatal_close_ends_the_serving(server, bot, code, error, text):
    await server.gateway.drop(code)
    with pytest.raises(error, match=text):
        await bot.ended()


async def test_a_dropped_connection_resumes_with_what_it_missed(server, bot):
    await server.ask("one")
    await server.gateway.drop()
    assert said(await server.ask("two")) == "content: two"
    await until(lambda: bot.reports == [True, False, True])
    assert server.gateway.sessions == 1


async def test_a_429_delays_one_reply_which_arrives_once(server, bot):
    limit_ends, send = asyncio.Event(), f"POST /channels/{dm(ADA)}/messages"
    server.api.refuse(send, 429, after=limit_ends)
    await server.say("first", ADA)
    await until(lambda: send in server.api.requests)
    assert said(await server.ask("second", BOB)) == "content: second"
    limit_ends.set()
    assert said(await server.next_message()) == "content: first"
    assert await bot.has_no_more_to_say()


async def test_a_missing_permission_is_one_line_and_crisis_resources_still_go_out(server, bot, caplog):
    server.api.refuse(SEND, 403, 50013)
    resources = await server.ask(f"{MENTION} {CRISIS}", ADA, GENERAL)
    assert (resources["channel_id"], "988" in resources["content"]) == (dm(ADA), True)
    await bot.desk.drain()
    [line] = problems(caplog)
    assert f"permission in Discord channel {GENERAL}" in line
    assert "\n" not in line


async def test_without_read_message_history_the_reply_is_a_plain_message(server, bot):
    server.api.refuse(SEND, 400, 160002)
    reply = await server.ask(f"{MENTION} hi", ADA, GENERAL)
    assert (said(reply), "message_reference" in reply) == ("content: hi", False)


async def test_an_expired_interaction_is_one_line(server, bot, caplog):
    server.api.refuse("POST /interactions", 404, 10062)
    await server.start_command("help")
    await until(lambda: problems(caplog))
    await bot.stop()
    [line] = problems(caplog)
    assert "3 seconds" in line


async def test_stopping_finishes_what_is_in_flight_and_answers_what_comes_meanwhile(server, bot, responder):
    responder.hold()
    await server.say("message", ADA)
    await server.start_command("chat", BOB, text="command")
    await responder.asked(2)
    stopping = asyncio.create_task(bot.stop())
    await until(lambda: bot.desk.engine.is_stopping("discord"))
    assert "shutting down" in (await server.ask("too late", ADMIN))["content"]
    assert "shutting down" in (await server.command("chat", ADMIN, text="too late"))["content"]
    assert "988" in (await server.ask(CRISIS, ADMIN))["content"]
    assert "Done" in (await server.command("forget", ADMIN))["content"]
    responder.release()
    await stopping
    assert sorted([said(await server.next_message()) for _ in range(2)]) == ["content: command", "content: message"]
    assert len(responder.requests) == 2
    await until(lambda: server.gateway.socket is None)


async def test_a_send_whose_connection_drops_is_repeated_and_shows_once(server, bot, caplog):
    await server.ask("hi")
    server.api.cut_off.append(send := f"POST /channels/{dm(ADA)}/messages")
    export = await server.ask("/export")
    assert await bot.has_no_more_to_say()
    assert (server.api.requests.count(send), problems(caplog)) == (3, [])
    assert "content: hi" in export["files"]["emotone-export.json"]


async def test_a_full_queue_says_so_and_a_first_crisis_passes_it(server, idle_bot, responder, monkeypatch):
    monkeypatch.setenv("EMOTONE_LIMITS__QUEUED_MESSAGES", "1")
    await idle_bot.start()
    responder.hold()
    await server.say("hi")
    await responder.asked(1)
    assert "too many messages" in (await server.ask("hi", BOB))["content"]
    care = (await server.ask(CRISIS, BOB))["content"]
    assert ("988" in care, "not a therapist" in care) == (True, True)


async def test_the_owner_can_turn_direct_messages_off(server, idle_bot):
    await idle_bot.start(direct_messages=False)
    assert "direct messages off" in (await server.ask("hi"))["content"]
    assert said(await server.ask(f"{MENTION} hi", ADA, GENERAL)) == "content: hi"


async def test_a_rate_limited_sync_does_not_keep_the_bot_offline(server, idle_bot, monkeypatch):
    monkeypatch.setattr("emotone.bot.discord._standalone._SYNC_PATIENCE_SECONDS", 0)
    server.api.refuse("PUT /applications", 429, after=(limit_ends := asyncio.Event()))
    await idle_bot.start()
    assert said(await server.ask("hi")) == "content: hi"
    limit_ends.set()
    await until(lambda: server.api.syncs == 1)


async def test_a_commands_answer_whose_connection_drops_is_repeated(server, bot, responder, caplog):
    responder.hold()
    interaction = await server.start_command("chat", text="hi")
    server.api.cut_off.append(
        edit := f"PATCH /webhooks/{interaction['application_id']}/{interaction['token']}/messages/@original"
    )
    responder.release()
    await until(lambda: server.api.requests.count(edit) == 2)
    await bot.stop()
    assert (list(map(said, server.api.messages.values())), problems(caplog)) == (["content: hi"], [])


@pytest.mark.parametrize("channel", [dm(ADA), GENERAL])
@pytest.mark.parametrize(("text", "expected"), [("hi", "content: hi"), (CRISIS, "988")])
async def test_a_send_that_meets_a_503_is_repeated_and_shows_once(server, bot, caplog, channel, text, expected):
    for place in {channel, dm(ADA)}:
        for _ in range(2):
            server.api.refuse(f"POST /channels/{place}/messages", 503)
    await server.ask(f"{MENTION} {text}", ADA, channel)
    await bot.desk.drain()
    assert (sum(expected in sent["content"] for sent in server.api.messages.values()), problems(caplog)) == (1, [])


async def test_an_acknowledgement_whose_answer_is_lost_still_counts(server, bot, caplog):
    server.api.refuse("POST /interactions", 429, after=(known := asyncio.Event()))
    interaction = await server.start_command("chat", text="hi")
    server.api.cut_off.append(f"POST /interactions/{interaction['id']}/{interaction['token']}/callback")
    known.set()
    assert (said(await server.next_message()), server.api.cut_off, problems(caplog)) == ("content: hi", [], [])


async def test_resources_for_an_expired_interaction_come_by_direct_message(server, bot):
    server.api.refuse("POST /interactions", 404, 10062)
    resources = await server.command("chat", ADA, GENERAL, text=CRISIS)
    assert (resources["channel_id"], "988" in resources["content"]) == (dm(ADA), True)


@pytest.mark.parametrize("scheme", ["http", "socks5"])
async def test_every_connection_takes_the_proxy(server, proxy, idle_bot, monkeypatch, scheme):
    monkeypatch.setenv("ALL_PROXY", f"{scheme}://{proxy.address}")
    await idle_bot.start()
    await server.ask("hi")
    reply = await server.command("chat", text="hello")
    await server.start_command("retry", emotion="proud")
    await until(lambda: reply["content"] == "proud: hello")
    await idle_bot.stop()
    paths = {"/gateway", *(line.split()[1] for line in server.api.requests)}
    assert [path for path in paths if path.encode() not in proxy.carried] == []


async def test_where_it_may_not_write_no_reply_is_made_but_help_and_erasure_come_privately(
    server, bot, responder, caplog
):
    await server.say(f"{MENTION} hi", ADA, READ_ONLY)
    assert await bot.has_no_more_to_say()
    [line] = problems(caplog)
    assert f"permission in Discord channel {READ_ONLY}" in line
    assert not [request for request in server.api.requests if READ_ONLY in request]
    for text, expected in ((CRISIS, "988"), ("/forget", "Done")):
        answer = await server.ask(f"{MENTION} {text}", ADA, READ_ONLY)
        assert (answer["channel_id"], expected in answer["content"]) == (dm(ADA), True)
    assert not responder.requests


async def test_resources_that_never_got_through_are_given_again(server, bot, monkeypatch, caplog):
    monkeypatch.setattr("emotone.bot.discord._requests._PATIENCE_SECONDS", 0)
    server.api.refuse(f"POST /channels/{dm(ADA)}/messages", 503)
    await server.say(CRISIS)
    await until(lambda: problems(caplog))
    assert "HTTP 503" in problems(caplog)[0]
    again = (await server.ask(CRISIS))["content"]
    assert ("glad you told me" in again, "988" in again) == (True, True)
