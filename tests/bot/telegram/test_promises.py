"""Resources, erasure and access hold on Telegram when things go wrong."""

import pytest

from emotone.bot.telegram import _intake
from emotone.engine import Conversation
from emotone.engine._chat import care
from emotone.engine._store import sqlite
from tests.support.database import locked, on_disk, query
from tests.support.responder import CRISIS
from tests.support.telegram_server import ANN, BOB, FORUM, GROUP, OWNER, Refusal
from tests.support.waiting import until

SLOW_DOWN = Refusal(429, "Too Many Requests: retry after 100", retry_after=100)
pytestmark = pytest.mark.filterwarnings("ignore:.*attribute `retry_after`")  # The library warns of its own use.


@pytest.mark.parametrize(
    ("command", "chat"), [("/start", None), ("/settings", None), ("/settings", GROUP), ("/sad@EmotoneBot", GROUP)]
)
async def test_a_disclosure_after_a_command_gets_its_resources(telegram, bot, command, chat):
    await telegram.ask(f"{command} {CRISIS}", chat=chat)
    await bot.settle()
    assert "988" in telegram.posts[-1].text


@pytest.mark.parametrize("has_dm", [True, False])
@pytest.mark.parametrize("setting", ["pause 1h", "talk off", f"block {ANN}"])
async def test_where_it_may_not_talk_a_disclosure_gets_only_its_resources(telegram, bot, setting, has_dm):
    if has_dm:
        await telegram.ask("/start")
    await telegram.ask(f"/settings {setting}", chat=GROUP, user=OWNER)
    resources = await telegram.ask(f"@EmotoneBot {CRISIS}", chat=GROUP)
    assert (resources.chat, "988" in resources.text) == (ANN if has_dm else GROUP, True)
    telegram.say(f"@EmotoneBot {CRISIS}", chat=GROUP)
    await bot.settle()
    assert telegram.posts[-1] is resources


async def test_a_disclosure_overtakes_its_users_queue_and_outlasts_a_server_error(telegram, bot, responder):
    responder.hold()
    for text in ("one", "two", "/retry"):
        telegram.say(text)
    await responder.asked(1)
    telegram.fail("sendMessage", Refusal(502, "Bad Gateway"))
    assert "988" in (await telegram.ask(CRISIS)).text
    responder.release()


async def test_a_disclosure_does_not_wait_for_a_locked_database(telegram, bot, home, monkeypatch):
    monkeypatch.setattr(sqlite, "_BUSY_SECONDS", 1000)
    monkeypatch.setattr(_intake, "_COMMIT_SECONDS", 0)
    monkeypatch.setattr(care, "_WAIT_SECONDS", 0.1)
    async with locked(home):
        assert "988" in (await telegram.ask(CRISIS)).text
    await bot.settle()
    assert len(telegram.posts) == 1


async def test_a_locked_database_is_waited_for_once_and_tells_no_one_who_is_kept_out(
    telegram, start_bot, home, monkeypatch
):
    monkeypatch.setattr(sqlite, "_BUSY_SECONDS", 0.1)
    bot = await start_bot(allowed_servers=[GROUP])
    await telegram.ask(f"/settings block {BOB}", chat=GROUP, user=OWNER)
    async with locked(home):
        assert (await telegram.ask("@EmotoneBot hi", chat=GROUP, user=OWNER)).text.startswith("Sorry")
        monkeypatch.setattr(sqlite, "_BUSY_SECONDS", 1000)
        telegram.say("@EmotoneBot hi", chat=GROUP, user=BOB)
        telegram.say("@EmotoneBot hi", chat=FORUM, user=BOB)
        assert "you matter" in (await telegram.ask(f"@EmotoneBot {CRISIS}", chat=GROUP)).text
        await bot.desk.drain()
    assert ["988" in post.text for post in telegram.posts[2:]] == [False, True]


@pytest.mark.parametrize(("before", "text"), [("/privacy off", "my diary"), ("/start", CRISIS)])
async def test_words_that_are_not_to_be_kept_leave_the_disk_with_their_answer(telegram, bot, home, before, text):
    await telegram.ask(before)
    await bot.settle()
    telegram.fail("sendMessage", Refusal(429, "Too Many Requests: retry after 1", retry_after=1))
    telegram.say(text)
    await telegram.confirmed()
    [(payload,)] = query(home, "SELECT payload FROM inbox WHERE payload IS NOT NULL")
    assert payload in on_disk(home)
    await telegram.next_post()
    await bot.close()
    assert payload not in on_disk(home)


async def test_forget_stops_a_reply_that_waits_out_a_429(telegram, bot):
    telegram.fail("sendMessage", SLOW_DOWN)
    telegram.say("my diary")
    await until(lambda: telegram.called("sendMessage"))
    await telegram.ask("/forget")
    await bot.close()
    assert [post.text[:4] for post in telegram.posts] == ["Done"]


async def test_privacy_off_is_applied_and_said_past_the_limit_and_with_no_direct_chat(telegram, start_bot, monkeypatch):
    monkeypatch.setenv("EMOTONE_LIMITS__MESSAGES_PER_MINUTE", "1")
    bot = await start_bot()
    for _ in range(2):
        await telegram.ask("/help", chat=GROUP)
    assert "history is off" in (await telegram.ask("/privacy off", chat=GROUP)).text
    assert not await bot.desk.engine.keeps_history(Conversation("telegram", str(ANN)))


async def test_a_setting_whose_confirmation_was_held_up_is_not_applied_again(telegram, start_bot):
    first = await start_bot()
    telegram.admins[BOB] = "administrator"
    telegram.fail("sendMessage", SLOW_DOWN)
    telegram.say("/settings talk on", chat=GROUP, user=OWNER)
    await until(lambda: telegram.called("sendMessage"))
    assert "talk: off" in (await telegram.ask("/settings talk off", chat=GROUP, user=BOB)).text
    await first.abort()
    await (await start_bot()).settle()
    assert "talk: off" in (await telegram.ask("/settings", chat=GROUP, user=BOB)).text


async def test_with_allowed_servers_only_their_members_may_write_directly(telegram, start_bot):
    telegram.strangers.add(BOB)
    await start_bot(allowed_servers=[GROUP])
    assert (await telegram.ask("hi")).body == "content: hi"
    assert "hasn't opened me" in (await telegram.ask("hi", user=BOB)).text
    telegram.fail("getChatMember", Refusal(400, "Bad Request: chat not found"))
    assert "hasn't opened me" in (await telegram.ask("hi", user=OWNER)).text
