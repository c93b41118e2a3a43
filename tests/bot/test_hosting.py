"""What a program that embeds Emotone can use."""

import asyncio
import threading
from importlib import metadata

import pytest
from typer.testing import CliRunner

from emotone.bot import _app, open_engine
from emotone.bot._cli.program import app
from emotone.engine import EmotionError, EmotoneError, MessageReading, Target
from tests.bot.outlet import RecordingOutlet
from tests.engine.people import ANN
from tests.support.database import query
from tests.support.responder import CRISIS


async def test_reading_asks_for_no_reply_and_keeps_nothing(engine, responder, home):
    assert await engine.read("I got the job") == MessageReading("hopeful", "inform", None)
    assert (await engine.read(CRISIS)).care
    assert await engine.read(" ") == MessageReading()
    with pytest.raises(EmotoneError, match="6,000 characters"):
        await engine.read("x" * 6001)
    assert {(request.read_only, request.cache_key) for request in responder.requests} == {(True, None)}
    assert query(home, "SELECT * FROM conversations") == []


async def test_a_messages_emotion_carries_an_intensity(engine, responder):
    await engine.reply(ANN, "hi", "proud", intensity=5)
    await engine.retry(ANN)
    await engine.retry(ANN, "sad", intensity=1)
    await engine.reply(ANN, "hi", "proud + sad 2")
    targets = [Target(("proud",), 5), Target(("proud",), 5), Target(("sad",), 1), Target(("proud", "sad"), 2)]
    assert [request.target for request in responder.requests] == targets
    with pytest.raises(EmotionError, match="1 to 5"):
        await engine.reply(ANN, "hi", "proud", intensity=6)


async def test_engines_share_a_model_which_outlives_the_event_loop_that_opened_it(home, model_events):
    opened, joined = threading.Event(), threading.Event()

    async def first_host():
        async with open_engine():
            opened.set()
            await asyncio.to_thread(joined.wait, 30)

    first = asyncio.create_task(asyncio.to_thread(asyncio.run, first_host()))
    await asyncio.to_thread(opened.wait, 30)
    async with open_engine() as engine:
        joined.set()
        await first
        assert ((await engine.reply(ANN, "hi")).text, model_events) == ("content: hi", ["opened"])
    assert model_events == ["opened", "closed"]


async def test_other_settings_get_another_model_and_a_failure_is_not_kept(home, model_events, monkeypatch):
    def fail(config):
        raise EmotoneError("No such model.")

    async with open_engine():
        monkeypatch.setenv("EMOTONE_MODEL__NAME", "other")
        with monkeypatch.context() as patch, pytest.raises(EmotoneError, match="No such model"):
            patch.setattr(_app, "open_model", fail)
            await open_engine().__aenter__()
        async with open_engine():
            assert model_events == ["opened", "opened"]


@pytest.mark.parametrize("typed", ["hi emotion:proud:5", '"hi" proud:5', {"text": "hi", "emotion": "proud 5"}])
async def test_a_commands_emotion_carries_an_intensity(desk, responder, typed):
    await desk.command(ANN, "chat", typed, RecordingOutlet())
    assert (responder.seen, responder.requests[-1].target) == (["hi"], Target(("proud",), 5))


def test_the_version_is_shown():
    assert CliRunner().invoke(app, ["--version"]).output == f"emotone {metadata.version('emotone')}\n"
