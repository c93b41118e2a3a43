import asyncio
import os
import shutil
import signal
import sys
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from tests.discord.reading import MENTION, said
from tests.support.discord_payloads import ADA, GENERAL, TOKEN, dm
from tests.support.waiting import until

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples" / "discord_host.py"
# Points the example at the loopback server and the scripted model, and runs it as `python bot.py` would.
RUN_HOST = """
import contextlib, os, runpy, sys, discord, yarl
from emotone.bot import _assembly
from tests.support.responder import ScriptedResponder
_assembly.open_model = lambda config: contextlib.nullcontext(ScriptedResponder())
discord.http.Route.BASE = os.environ["EMOTONE_DISCORD__API_URL"]
discord.gateway.DiscordWebSocket.DEFAULT_GATEWAY = yarl.URL(os.environ["EMOTONE_DISCORD__GATEWAY_URL"])
runpy.run_path("bot.py", run_name="__main__")
"""


@asynccontextmanager
async def python(server, *arguments, **variables):
    path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    environment = os.environ | server.environment | {"PYTHONPATH": path} | variables
    process = await asyncio.create_subprocess_exec(
        sys.executable, *arguments, env=environment, stdout=asyncio.subprocess.PIPE, stderr=asyncio.subprocess.STDOUT
    )
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.communicate()


async def test_sigterm_finishes_the_reply_and_debug_logs_hold_no_token_or_text(server, home):
    async with python(server, "-m", "tests.support.cli", "run", EMOTONE_LOG__LEVEL="DEBUG") as process:
        await server.connected()
        server.api.refuse("PATCH /webhooks", 429)
        chat = await server.start_command("chat", text="my diary")
        await server.next_message()
        limit_ends, send = asyncio.Event(), f"POST /channels/{dm(ADA)}/messages"
        server.api.refuse(send, 429, after=limit_ends)
        await server.say("my diary again")
        await until(lambda: send in server.api.requests)
        process.send_signal(signal.SIGTERM)
        log = await asyncio.wait_for(process.stdout.readuntil(b"Stopping"), 30)
        limit_ends.set()
        log = (log + await asyncio.wait_for(process.stdout.read(), 30)).decode()
        assert await process.wait() == 0
    assert said(server.api.sent.get_nowait()) == "content: my diary again"
    assert "Connected to Discord as Emotone" in log
    for private in (TOKEN, chat["token"], "diary", "ERROR", "voice"):
        assert private not in log


async def test_the_example_runs_as_a_hosts_own_bot_py(server, home):
    assert len(EXAMPLE.read_text().splitlines()) <= 15
    shutil.copy(EXAMPLE, "bot.py")
    async with python(server, "-c", RUN_HOST, DISCORD_TOKEN=TOKEN):
        await server.connected()
        await server.command("emotone emotion", ADA, GENERAL, name="proud")
        assert said(await server.ask(f"{MENTION} hi", ADA, GENERAL)) == "proud: hi"
