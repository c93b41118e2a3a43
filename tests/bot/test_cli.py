import asyncio
import json
import os
import sys

import pytest

from emotone.bot._config.loading import load_config
from tests.support import discord_payloads, telegram_server
from tests.support.discord_server import DiscordServer
from tests.support.processes import EMOTONE, finish
from tests.support.responder import CRISIS
from tests.support.waiting import PATIENCE

DISCORD_TOKEN, TELEGRAM_TOKEN = discord_payloads.TOKEN, telegram_server.TOKEN


@pytest.fixture
def emotone(spawn):
    async def run(*arguments, lines=()):
        return await finish(await spawn(*EMOTONE, *arguments), lines)

    return run


@pytest.fixture
async def platforms(home, monkeypatch):
    """Both loopback servers, whose addresses are in the environment and whose tokens are not."""
    async with DiscordServer() as discord, telegram_server.TelegramServer() as telegram:
        for name, value in (discord.environment | telegram.environment).items():
            if name.endswith("_URL"):
                monkeypatch.setenv(name, value)
        yield discord, telegram


async def test_json_gives_exactly_one_line_for_each(emotone):
    texts = ["hi", "/emotion sad", "hi", CRISIS, "/mood", *["again"] * 21]
    lines = [*(json.dumps({"user": "a", "text": text}) for text in texts), '{"text": "é"}', "", "[]", '{"user": 7}']
    code, output, errors = await emotone("chat", "--json", "--emotion", "proud", lines=lines)
    rows = [json.loads(line) for line in output.splitlines()]
    assert code == 0
    assert rows[0] == {
        "user": "a",
        "kind": "reply",
        "text": "proud: hi",
        "user_emotion": "hopeful",
        "reply_emotion": "proud",
        "act": "inform",
        "care": None,
    }
    assert [row["kind"] for row in rows] == [
        "reply",
        "notice",
        "reply",
        "crisis",
        "notice",
        *["reply"] * 22,
        *["error"] * 3,
    ]
    assert (rows[2]["text"], rows[-4]["text"], rows[1]["act"]) == ("sad: hi", "proud: é", None)
    assert "not a therapist" in errors
    assert "emotone-mood.png" in os.listdir()  # noqa: PTH208

    # With no token, `run` opens the chat, where the last run's --emotion is gone.
    code, output, errors = await emotone("run", lines=["[bold]hi", "/quit", "unread"])
    assert (code, "BotFather" in errors, "unread" in output) == (0, True, False)
    assert "emotone (content)> content: [bold]hi" in output


async def test_a_single_process_needs_no_cluster_extra_and_the_other_commands_name_it(platforms, spawn):
    blocked = "import runpy, sys; sys.modules.update(nats=None, asyncpg=None); "
    emotone = ("-c", blocked + "runpy.run_module('tests.support.cli', run_name='__main__')")
    await spawn(*emotone, "run", EMOTONE_TELEGRAM_TOKEN=TELEGRAM_TOKEN)
    assert (await platforms[1].ask("hi")).body == "content: hi"
    settings = {"EMOTONE_MODEL__REMOTE": "nats://127.0.0.1:1", "EMOTONE_STORE__URL": "postgresql://127.0.0.1:1/x"}
    for command, key in (("worker", "model.remote"), ("copy-store", "store.url")):
        code, _, errors = await finish(await spawn(*emotone, command, **settings))
        assert (code, errors.startswith(f"Error: {key} needs the cluster extra")) == (1, True)
        assert sys.executable in errors


async def test_init_takes_an_owner_from_nothing_to_a_running_bot(platforms, emotone, spawn, home):
    code, output, errors = await emotone("init", lines=["", "1:wrong"])
    assert (code, home.exists()) == (1, False)
    assert errors.startswith("Error: Telegram rejects the token")
    code, output, _ = await emotone("init", lines=[DISCORD_TOKEN, TELEGRAM_TOKEN])
    assert (code, f"client_id={discord_payloads.BOT}" in output, "t.me/EmotoneBot" in output) == (0, True, True)
    assert load_config().secrets == [DISCORD_TOKEN, TELEGRAM_TOKEN]

    discord, telegram = platforms
    await spawn(*EMOTONE, "run")
    await discord.connected()
    assert (await discord.ask("hi"))["content"] == (await telegram.ask("hi")).text


@pytest.mark.parametrize("wrong", ["Discord", "Telegram"])
async def test_a_wrong_token_is_one_line_and_leaves_the_other_platform_running(platforms, spawn, wrong):
    discord, telegram = platforms
    tokens = {"EMOTONE_DISCORD_TOKEN": DISCORD_TOKEN, "EMOTONE_TELEGRAM_TOKEN": TELEGRAM_TOKEN}
    process = await spawn(*EMOTONE, "run", **tokens | {f"EMOTONE_{wrong.upper()}_TOKEN": "1:wrong"})
    await asyncio.wait_for(process.stderr.readuntil(f"{wrong} rejects the token".encode()), PATIENCE)
    if wrong == "Discord":
        assert (await telegram.ask("hi")).body == "content: hi"
    else:
        await discord.connected()
        assert (await discord.ask("hi"))["content"].startswith("content: hi")
    process.terminate()
    code, _, log = await finish(process)
    assert (code, "ERROR" in log, "1:wrong" in log) == (0, False, False)


async def test_doctor_reports_every_fault(platforms, emotone, store, home, monkeypatch):
    (home / "emotone.key").unlink()
    monkeypatch.setenv("EMOTONE_DISCORD_TOKEN", DISCORD_TOKEN)
    monkeypatch.setenv("EMOTONE_DISCORD__MENTION_FREE_CHANNELS", "5")
    monkeypatch.setenv("EMOTONE_TELEGRAM_TOKEN", TELEGRAM_TOKEN)
    code, output, _ = await emotone("doctor")
    assert code == 1
    for finding in ("FAIL  store: The database is encrypted", "Message Content intent", "ok    telegram"):
        assert finding in output
    assert TELEGRAM_TOKEN not in output


async def test_doctor_finds_a_home_that_the_first_run_could_not_make(emotone, home):
    home.write_text("in the way")
    assert f"FAIL  store: {home} is not a folder" in (await emotone("doctor"))[1]
