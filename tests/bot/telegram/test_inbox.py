import json
import sqlite3
from contextlib import closing

from tests.support.responder import CRISIS
from tests.support.telegram_server import ANN, BOB, GROUP
from tests.support.waiting import until


async def test_an_update_is_committed_and_encrypted_before_it_is_acknowledged(telegram, bot, responder, home):
    responder.hold()
    telegram.say("chatter", chat=GROUP)
    update = telegram.say("my diary")
    await telegram.confirmed()
    # Read from the files as they are now, without waiting for any write that the bot has yet to make.
    with closing(sqlite3.connect(home / "emotone.db")) as database:
        assert database.execute("SELECT count(payload) FROM inbox").fetchone() == (1,)
    assert [json.loads(payload) for _, payload in await bot.desk.engine._store.inbox.pending("telegram")] == [update]
    assert not any(b"my diary" in file.read_bytes() for file in home.iterdir())


async def test_what_was_acknowledged_is_answered_by_the_next_run(telegram, start_bot, responder):
    responder.hold()
    first = await start_bot()
    telegram.say("hi")
    await telegram.confirmed()
    await first.abort()
    responder.release()
    assert not telegram.posts
    await (await start_bot()).settle()
    assert [post.body for post in telegram.posts] == ["content: hi"]


async def test_a_full_disk_gets_an_apology_and_a_crisis_still_gets_help(telegram, bot, caplog):
    pragma = bot.desk.engine._store.inbox._database._pragma
    await pragma("max_page_count = 1")  # SQLite takes this as "no more pages than now".
    padding = " \N{DOG FACE}" * 2000
    assert (await telegram.ask("hi" + padding)).text.startswith("Sorry")
    assert "Could not save a Telegram update" in caplog.text
    assert "disk is full" in caplog.text
    assert "988" in (await telegram.ask(CRISIS + padding)).text
    await pragma("max_page_count = 100000")
    assert (await telegram.ask("hi")).body == "content: hi"


async def test_forget_clears_the_users_updates_and_the_reply_in_flight(telegram, bot, responder):
    responder.hold()
    telegram.say("my diary")
    bobs = telegram.say("hi", user=BOB)
    await responder.asked(2)
    telegram.fail("sendMessage", "hang")  # Keeps /forget itself from finishing, which would clear its own row.
    telegram.say("/forget")
    await until(lambda: telegram.called("sendMessage"))
    assert [(sent["chat_id"], sent["text"][:4]) for sent in telegram.called("sendMessage")] == [(ANN, "Done")]
    assert [json.loads(payload) for _, payload in await bot.desk.engine._store.inbox.pending("telegram")] == [bobs]
    await bot.abort()
