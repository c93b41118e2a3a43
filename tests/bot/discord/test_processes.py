import asyncio
import shutil

from tests.bot.discord.reading import MENTION, said
from tests.support.discord_payloads import ADA, GENERAL, TOKEN, dm
from tests.support.processes import EMOTONE, ROOT, finish
from tests.support.waiting import PATIENCE, until

EXAMPLE = ROOT / "examples" / "discord_host.py"
# Points the example at the loopback server and the scripted model, and runs it as `python bot.py` would.
RUN_HOST = """
import contextlib, os, runpy, sys, discord, yarl
from emotone.bot import _app
from tests.support.responder import ScriptedResponder
_app.open_model = lambda config: contextlib.nullcontext(ScriptedResponder())
discord.http.Route.BASE = os.environ["EMOTONE_DISCORD__API_URL"]
discord.gateway.DiscordWebSocket.DEFAULT_GATEWAY = yarl.URL(os.environ["EMOTONE_DISCORD__GATEWAY_URL"])
runpy.run_path("bot.py", run_name="__main__")
"""


async def test_sigterm_finishes_the_reply_and_debug_logs_hold_no_token_or_text(server, spawn):
    process = await spawn(*EMOTONE, "run", **server.environment, EMOTONE_LOG__LEVEL="DEBUG")
    await server.connected()
    server.api.refuse("PATCH /webhooks", 429)
    chat = await server.start_command("chat", text="my diary")
    await server.next_message()
    limit_ends, send = asyncio.Event(), f"POST /channels/{dm(ADA)}/messages"
    server.api.refuse(send, 429, after=limit_ends)
    await server.say("my diary again")
    await until(lambda: send in server.api.requests)
    process.terminate()
    early = (await asyncio.wait_for(process.stderr.readuntil(b"Stopping"), PATIENCE)).decode()
    limit_ends.set()
    code, output, late = await finish(process)
    assert (code, said(server.api.sent.get_nowait())) == (0, "content: my diary again")
    assert "Connected to Discord as Emotone" in early
    for private in (TOKEN, chat["token"], "diary", "ERROR", "voice"):
        assert private not in early + late + output


async def test_the_example_runs_as_a_hosts_own_bot_py(server, spawn):
    assert len(EXAMPLE.read_text().splitlines()) <= 15
    shutil.copy(EXAMPLE, "bot.py")
    await spawn("-c", RUN_HOST, **server.environment, DISCORD_TOKEN=TOKEN)
    await server.connected()
    await server.command("emotone emotion", ADA, GENERAL, name="proud")
    assert said(await server.ask(f"{MENTION} hi", ADA, GENERAL)) == "proud: hi"
