import asyncio
import base64
import json
import os
import sys
from pathlib import Path

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from emotone.bot._config_loading import load_config
from tests.support.responder import CRISIS

ROOT = Path(__file__).parents[2]
DISCORD_TOKEN = base64.b64encode(b"4242").decode().rstrip("=") + ".a.b"


async def emotone(*arguments, lines=()):
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "tests.support.cli", *arguments),
        **dict.fromkeys(["stdin", "stdout", "stderr"], asyncio.subprocess.PIPE),
        env={**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))},
    )
    output, errors = await process.communicate("".join(f"{line}\n" for line in lines).encode())
    return process.returncode, output.decode(), errors.decode()


@pytest.fixture
async def platforms(home, monkeypatch):
    """Knows DISCORD_TOKEN and the Telegram token 1:good."""

    async def answer(request):
        if request.headers.get("Authorization") == f"Bot {DISCORD_TOKEN}":
            return web.json_response({"id": "4242", "name": "Emo", "flags": 0})
        if request.path == "/bot1:good/getMe":
            return web.json_response({"ok": True, "result": {"username": "emo_bot"}})
        return web.Response(status=401)

    application = web.Application()
    application.router.add_get("/{path:.*}", answer)
    async with TestServer(application) as server:
        for name in ("DISCORD", "TELEGRAM"):
            monkeypatch.setenv(f"EMOTONE_{name}__API_URL", str(server.make_url("")))
        yield


async def test_json_gives_exactly_one_line_for_each(home):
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


async def test_init_checks_the_tokens_then_writes_them(platforms, home):
    code, output, errors = await emotone("init", lines=["", "1:wrong"])
    assert (code, home.exists()) == (1, False)
    assert errors.startswith("Error: Telegram rejects the token")
    code, output, _ = await emotone("init", lines=[DISCORD_TOKEN, "1:good"])
    assert (code, "client_id=4242" in output, "t.me/emo_bot" in output) == (0, True, True)
    assert load_config().secrets == [DISCORD_TOKEN, "1:good"]


async def test_doctor_reports_every_fault(platforms, store, home, monkeypatch):
    (home / "emotone.key").unlink()
    monkeypatch.setenv("EMOTONE_DISCORD_TOKEN", DISCORD_TOKEN)
    monkeypatch.setenv("EMOTONE_DISCORD__MENTION_FREE_CHANNELS", "5")
    monkeypatch.setenv("EMOTONE_TELEGRAM_TOKEN", "1:good")
    code, output, _ = await emotone("doctor")
    assert code == 1
    for finding in ("FAIL  store: The database is encrypted", "Message Content intent", "ok    telegram"):
        assert finding in output
    assert "1:good" not in output
