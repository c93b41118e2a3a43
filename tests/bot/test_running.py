import asyncio
import logging
import signal

import aiohttp
import pytest

from emotone.bot._cli.logs import configure_logging
from emotone.bot._serve import supervisor
from emotone.bot._serve.monitoring import monitor
from emotone.bot._serve.supervisor import supervise
from emotone.engine import EmotoneError
from emotone.engine._errors import StoreError
from tests.bot.outlet import DM, say
from tests.support.waiting import until


async def steady(desk, stop, connected):
    connected(True)
    await stop.wait()
    await desk.drain()


async def wrong_token(desk, stop, connected):
    raise EmotoneError("The token is wrong.")


async def test_sigterm_waits_for_the_reply_in_flight(desk, responder):
    stop = asyncio.Event()
    responder.hold()
    in_flight = asyncio.create_task(say(desk, DM, "hi"))
    serving = asyncio.create_task(supervise(desk, {"a": steady}, stop))
    await responder.asked(1)
    with supervisor.stop_on_signals(stop):
        signal.raise_signal(signal.SIGTERM)
        await until(stop.is_set)
    responder.release()
    await serving
    assert in_flight.result().text == "content: hi"


async def test_a_crashed_platform_is_restarted_and_a_misconfigured_one_is_not(desk, monkeypatch, caplog):
    monkeypatch.setattr(supervisor, "RESTART_SECONDS", (0,))
    failures = [ConnectionError(), StoreError("It is down."), EmotoneError("Give up."), ConnectionError()]

    async def flaky(desk, stop, connected):
        raise failures.pop(0)

    with pytest.raises(EmotoneError, match="No platform is left"):
        await supervise(desk, {"a": flaky}, asyncio.Event())
    assert (len(failures), caplog.messages[-1]) == (1, "Could not serve A: Give up.")


async def test_one_failure_leaves_the_other_running_and_shows_in_health(make_desk, port, caplog):
    desk, stop = await make_desk(monitoring={"port": port}), asyncio.Event()
    serving = asyncio.create_task(supervise(desk, {"a": steady, "b": wrong_token}, stop))
    await until(lambda: "token is wrong" in caplog.text)
    await say(desk, DM, "hi")
    async with aiohttp.ClientSession(f"http://127.0.0.1:{port}") as session:
        health, metrics = await session.get("/health"), await (await session.get("/metrics")).text()
        assert (health.status, (await health.json())["platforms"]) == (503, {"a": True, "b": False})
    assert 'emotone_answer_seconds_count{kind="reply",platform="test"} 1.0' in metrics
    stop.set()
    await serving


async def test_health_fails_while_the_model_does(make_desk, responder, port):
    async with monitor(await make_desk(monitoring={"port": port}), {"a": True}):
        for status in (200, 503):
            responder.broken = status == 503
            async with aiohttp.request("GET", f"http://127.0.0.1:{port}/health") as health:
                assert (health.status, (await health.json())["services"]) == (status, {"model": status == 200})


def test_the_log_holds_no_token_or_text_even_at_debug(capsys, monkeypatch):
    monkeypatch.setattr(logging.root, "handlers", [])
    text, token = "my diary", "123:token"
    configure_logging("DEBUG", [token])
    try:
        logging.getLogger("emotone").debug("Ours, with %s", token)
        logging.getLogger("aiosqlite").debug(f"executing {text}")
        logging.getLogger("telegram").critical("Cannot parse %r, try %d", {"text": text}, 3)
        logging.getLogger("asyncio").error(f"Task exception was never retrieved\nfuture: {text}")
        logging.getLogger("discord").error("Ignoring", exc_info=ValueError(text))
    finally:
        logging.getLogger("emotone").setLevel(logging.NOTSET)
    log = capsys.readouterr().err
    assert text not in log
    assert token not in log
    for kept in ("Ours, with [secret]", "try 3", "never retrieved", "Ignoring: ValueError"):
        assert kept in log
