import socket
import time

import pytest

from emotone.engine import EmotoneError
from tests.support.telegram_server import Refusal
from tests.support.waiting import until


@pytest.fixture
def webhook(port):
    return {"webhook_url": "https://bot.example.org/telegram", "webhook_secret": "a-secret", "webhook_port": port}


async def test_only_posts_with_the_secret_are_committed_and_answered_once(telegram, start_bot, responder, webhook):
    bot, port = await start_bot(**webhook), webhook["webhook_port"]
    update, forged = ({"update_id": n, "message": telegram.message(text)} for n, text in enumerate(["hi", "forged"]))
    assert [await telegram.post_to_webhook(port, forged, secret) for secret in ("", "wrong", "é")] == [403] * 3
    assert await telegram.post_to_webhook(port, None) == 400
    responder.hold()
    assert [await telegram.post_to_webhook(port, update) for _ in range(2)] == [200, 200]
    assert len(await bot.desk.engine._store.inbox.pending("telegram")) == 1
    responder.release()
    await bot.close()
    assert [post.body for post in telegram.posts] == ["content: hi"]
    assert (telegram.webhook["url"], telegram.called("getUpdates")) == (webhook["webhook_url"], [])


async def test_polling_takes_over_from_a_webhook(telegram, start_bot, webhook):
    await (await start_bot(**webhook)).close()
    await start_bot()
    assert (await telegram.ask("hi")).body == "content: hi"


async def test_a_refused_address_or_a_taken_port_names_its_key(start_bot, webhook):
    with pytest.raises(EmotoneError, match=r"telegram\.webhook_url.*HTTPS"):
        await (await start_bot(**webhook | {"webhook_url": "http://bot.example.org"})).serving
    with (
        socket.create_server(("127.0.0.1", webhook["webhook_port"])),
        pytest.raises(EmotoneError, match="webhook_port"),
    ):
        await (await start_bot(**webhook)).serving


async def test_a_lost_webhook_is_set_again_and_a_broken_one_logged(telegram, start_bot, webhook, monkeypatch, caplog):
    monkeypatch.setattr("emotone.bot.telegram._webhook._CHECK_SECONDS", 0.02)
    await start_bot(**webhook)
    await until(lambda: telegram.webhook)
    telegram.webhook = None
    await until(lambda: telegram.webhook)
    assert "Another program" in caplog.text
    telegram.webhook |= {"last_error_message": "Connection refused", "last_error_date": int(time.time()) + 1}
    await until(lambda: "cannot reach the webhook (Connection refused)" in caplog.text)


async def test_an_error_from_before_the_webhook_worked_leaves_it_healthy(telegram, start_bot, webhook, monkeypatch):
    monkeypatch.setattr("emotone.bot.telegram._webhook._CHECK_SECONDS", 0.02)
    bot = await start_bot(**webhook)
    telegram.webhook |= {"last_error_message": "Connection refused", "last_error_date": int(time.time()) - 60}
    reports = len(bot.connection)
    await until(lambda: len(bot.connection) > reports + 2)
    assert all(bot.connection)


async def test_a_passing_fault_while_setting_it_is_outlasted(telegram, start_bot, webhook, caplog):
    no_dns = Refusal(400, "Bad Request: bad webhook: Failed to resolve host: Temporary failure in name resolution")
    telegram.fail("setWebhook", no_dns, "drop")
    bot = await start_bot(**webhook)
    await until(lambda: bot.connection[-1])
    assert (bot.connection, telegram.webhook["url"]) == ([False, False, True], webhook["webhook_url"])
    assert "telegram.webhook_url" in caplog.messages[0]
