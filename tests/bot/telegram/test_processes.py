import json
import shutil
import sqlite3
import sys
from contextlib import closing

import pytest

from tests.support.processes import EMOTONE, ROOT, finish
from tests.support.telegram_server import GROUP, TOKEN, Refusal
from tests.support.waiting import until

EXAMPLE = ROOT / "examples" / "telegram_host.py"
HOST_ON_LOOPBACK = """
import contextlib, os, runpy
from telegram.ext import Application, ApplicationBuilder
from emotone.bot import _app
from tests.support.responder import ScriptedResponder

_app.open_model = lambda config: contextlib.nullcontext(ScriptedResponder())
Application.builder = lambda: ApplicationBuilder().base_url(os.environ["EMOTONE_TELEGRAM__API_URL"] + "/bot")
runpy.run_path("bot.py", run_name="__main__")
"""

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send SIGTERM.")


async def test_kill_9_in_mid_send_loses_no_reply_and_doubles_no_turn(telegram, spawn, home):
    process = await spawn(*EMOTONE, "run", **telegram.environment)
    telegram.fail("sendMessage", "hang")
    telegram.say("hi")
    await until(lambda: telegram.called("sendMessage") and not telegram.unconfirmed)
    process.kill()
    await process.wait()
    with closing(sqlite3.connect(home / "emotone.db")) as database:
        assert database.execute("PRAGMA integrity_check").fetchone() == ("ok",)
    await spawn(*EMOTONE, "run", **telegram.environment)
    assert (await telegram.next_post()).body == "content: hi"
    (conversation,) = json.loads((await telegram.ask("/export")).file[1])["conversations"]
    await telegram.next_post()  # The export's second file.
    assert [exchange["message"] for exchange in conversation["exchanges"]] == ["hi"]


async def test_sigterm_finishes_the_reply_and_the_debug_log_holds_no_secret(telegram, spawn):
    process = await spawn(*EMOTONE, "run", **telegram.environment, EMOTONE_LOG__LEVEL="DEBUG")
    telegram.fail("getUpdates", "drop")
    telegram.push(message={"text": "my diary"})
    telegram.fail("sendMessage", Refusal(403, "Forbidden: bot was kicked"))
    telegram.say("/chat my diary", chat=GROUP)
    await until(lambda: telegram.called("sendMessage"))
    telegram.fail("sendMessage", Refusal(429, "Too Many Requests: retry after 1", retry_after=1))
    telegram.say("my diary")
    await until(lambda: len(telegram.called("sendMessage")) > 1)
    process.terminate()
    code, _, log = await finish(process)
    assert (code, [post.body for post in telegram.posts]) == (0, ["content: my diary"])
    assert all(line in log for line in ("Lost the connection", "Could not read", "was kicked", "Stopping"))
    assert "my diary" not in log
    assert TOKEN.partition(":")[2] not in log


async def test_the_example_runs_as_a_hosts_own_bot_py(telegram, spawn, tmp_path):
    assert len(EXAMPLE.read_text().splitlines()) <= 15
    shutil.copy(EXAMPLE, tmp_path / "bot.py")
    process = await spawn(
        "-W", "error::ResourceWarning", "-c", HOST_ON_LOOPBACK, **telegram.environment, BOT_TOKEN=TOKEN
    )
    assert (await telegram.ask("/start")).text.startswith("I'm the host")
    await telegram.ask("/emotone emotion proud")
    assert (await telegram.ask("hi")).body == "proud: hi"
    process.terminate()
    assert (await finish(process), len(telegram.posts)) == ((0, "", ""), 3)
