import logging

import aiohttp
import pytest

from emotone.engine import EmotoneError
from tests.support.responder import CRISIS
from tests.support.telegram_server import ANN, BOB, GROUP, TOKEN, Refusal
from tests.support.waiting import until


@pytest.mark.filterwarnings("ignore:.*attribute `retry_after`")  # The library warns inside its own constructor.
@pytest.mark.parametrize("as_timedelta", ["true", "false"])
async def test_a_429_delays_one_reply_which_arrives_once(telegram, bot, monkeypatch, as_timedelta):
    monkeypatch.setenv("PTB_TIMEDELTA", as_timedelta)
    telegram.fail("sendMessage", Refusal(429, "Too Many Requests: retry after 1", retry_after=1))
    telegram.say("hi")
    await bot.settle()
    assert ([post.body for post in telegram.posts], len(telegram.called("sendMessage"))) == (["content: hi"], 2)


async def test_a_reply_that_cannot_be_sent_yet_holds_up_nobody_else(telegram, bot):
    telegram.fail("sendMessage", "hang")
    telegram.say("hi")
    await until(lambda: telegram.called("sendMessage"))
    assert (await telegram.ask("hello", user=BOB)).chat == BOB
    await bot.abort()


async def test_dropped_connections_recover(telegram, bot, caplog):
    telegram.fail("getUpdates", "drop", Refusal(502, "Bad Gateway"), "drop")
    await until(lambda: False in bot.connection and bot.connection[-1])
    telegram.fail("sendMessage", "drop", Refusal(502, "Bad Gateway"))
    telegram.say("hi")
    await bot.settle()
    assert [post.body for post in telegram.posts] == ["content: hi"]
    assert caplog.messages == ["Lost the connection to Telegram (NetworkError). Trying again until it is back."]


async def test_a_wrong_token_is_named_but_not_shown(start_bot):
    with pytest.raises(EmotoneError, match=r"Telegram rejects the token.*BotFather") as raised:
        await (await start_bot(token="1:wrong")).serving
    assert "1:wrong" not in str(raised.value)


async def test_a_revoked_token_ends_it(telegram, bot):
    telegram.fail("getUpdates", Refusal(401, "Unauthorized"))
    with pytest.raises(EmotoneError, match="rejects the token"):
        await bot.serving


@pytest.mark.parametrize(
    ("chat", "refusal", "line"),
    [
        (GROUP, Refusal(400, "Bad Request: not enough rights to send text messages"), "must let the bot send"),
        (None, Refusal(403, "Forbidden: bot was blocked by the user"), "blocked by the user"),
    ],
)
async def test_a_missing_permission_is_one_line(telegram, bot, caplog, chat, refusal, line):
    telegram.fail("sendMessage", refusal)
    telegram.say("/chat hi", chat=chat)
    await bot.settle()
    (logged,) = caplog.messages
    assert (line in logged, "\n" in logged, telegram.posts) == (True, False, [])


async def test_a_second_poller_is_one_line_and_is_outlasted(telegram, bot, caplog):
    await until(lambda: telegram.called("getUpdates"))
    async with aiohttp.ClientSession() as rival:
        while bot.connection.count(False) < 3:
            await (await rival.get(f"{telegram.url}/bot{TOKEN}/getUpdates")).read()
    assert (await telegram.ask("hi")).body == "content: hi"
    (logged,) = caplog.messages
    assert logged.startswith("Another program is taking this Telegram bot's messages.")


async def test_a_refused_menu_does_not_stop_the_bot(telegram, start_bot, caplog):
    telegram.fail("setMyCommands", Refusal(502, "Bad Gateway"))
    await start_bot()
    assert (await telegram.ask("hi")).chat == ANN
    assert "command menu" in caplog.text


async def test_an_unreadable_update_does_not_block_the_next(telegram, bot, caplog):
    telegram.push(message={"text": "my diary"})
    assert (await telegram.ask("hi")).body == "content: hi"
    assert "Could not read a Telegram update" in caplog.text
    assert "my diary" not in caplog.text


async def test_update_ids_may_start_afresh(telegram, bot):
    await telegram.ask("hi")
    await telegram.confirmed()
    telegram.fail("getUpdates")  # Ends the long poll, as a quiet spell would.
    await until(lambda: "offset" not in telegram.called("getUpdates")[-1])
    telegram.fail("getUpdates", "drop")
    await until(lambda: False in bot.connection)
    telegram.push(update_id=7, message=telegram.message("a week later"))
    assert (await telegram.next_post()).body == "content: a week later"


async def test_a_failed_inference_is_an_apology_and_a_discreet_line(telegram, bot, responder, caplog):
    caplog.set_level(logging.DEBUG, "emotone")
    responder.script = [RuntimeError("my diary")]
    assert (await telegram.ask("my diary")).text.startswith("Sorry")
    assert ("RuntimeError" in caplog.text, "my diary" in caplog.text) == (True, False)


async def test_stopping_sends_the_reply_in_flight_and_takes_no_more(telegram, bot, responder):
    responder.hold()
    telegram.say("hi")
    await responder.asked(1)
    await telegram.confirmed()
    bot.stop.set()
    await until(lambda: not telegram.polling)
    late = telegram.say("too late")
    responder.release()
    await bot.serving
    assert ([post.body for post in telegram.posts], telegram.unconfirmed) == (["content: hi"], [late])


async def test_polling_uses_the_documented_spelling(telegram, bot):
    await telegram.ask("hi")
    assert {name for name, _ in telegram.calls if name.lower() == "getupdates"} == {"getUpdates"}


async def test_a_full_queue_says_so_and_a_first_crisis_passes_it(telegram, start_bot, responder, monkeypatch):
    monkeypatch.setenv("EMOTONE_LIMITS__QUEUED_MESSAGES", "1")
    await start_bot()
    responder.hold()
    telegram.say("hi")
    await responder.asked(1)
    assert "too many messages" in (await telegram.ask("hi", user=BOB)).text
    care = (await telegram.ask(CRISIS, user=BOB)).text
    assert ("988" in care, "not a therapist" in care) == (True, True)


async def test_the_owner_can_turn_direct_messages_off(telegram, start_bot):
    await start_bot(direct_messages=False)
    assert "direct messages off" in (await telegram.ask("hi")).text
    assert (await telegram.ask("/chat hi", chat=GROUP)).body == "content: hi"


@pytest.mark.parametrize("scheme", ["http", "socks5", "socks5h"])
@pytest.mark.parametrize("exempt", ["", "127.0.0.1"])
async def test_it_takes_the_proxy_unless_exempt(telegram, proxy, start_bot, monkeypatch, scheme, exempt):
    monkeypatch.setenv("ALL_PROXY", f"{scheme}://{proxy.address}")
    monkeypatch.setenv("NO_PROXY", exempt)
    await start_bot()
    assert (await telegram.ask("hi")).body == "content: hi"
    assert {method.encode() in proxy.carried for method, _ in telegram.calls} == {not exempt}
