"""A crowd on a loopback Discord: how soon commands are acknowledged, and how far the event loop lags.

PYTHONPATH=. python benchmarks/load.py small

The loopback server shares the bot's event loop, so the lag is an upper bound.
"""

import asyncio
import sys
import tempfile
import time

from emotone.bot._app import open_desk
from emotone.bot._config.loading import build_config, load_config
from emotone.bot.discord._standalone import serve
from emotone.engine import Conversation
from emotone.train._corpora.voice import read_chats
from tests.support.discord_server import DiscordServer
from tests.support.waiting import until

USERS = 32
TICK = 0.01


async def watch_lag(lags: list[float]) -> None:
    while True:
        started = time.perf_counter()
        await asyncio.sleep(TICK)
        lags.append(time.perf_counter() - started - TICK)


async def time_command(server: DiscordServer) -> float:
    started = time.perf_counter()
    interaction = await server.start_command("help")
    await until(lambda: "callback" in interaction)
    return time.perf_counter() - started


async def measure(model: str, home: str) -> None:
    texts = [chat.exchanges[0].user for chat in read_chats(["test"])[:USERS]]
    lags: list[float] = []
    waits, stop = [], asyncio.Event()
    async with DiscordServer() as server:
        keys = {"home": home, "cache": load_config(None).bundles, "model": {"name": model}, "discord": server.config}
        async with open_desk(build_config(keys, "the benchmark")) as desk, asyncio.TaskGroup() as tasks:
            tasks.create_task(serve(desk, stop, lambda _: None))
            await server.connected()
            watching, started = tasks.create_task(watch_lag(lags)), time.perf_counter()
            crowd = asyncio.gather(*(desk.engine.reply(Conversation("bench", text), text) for text in texts))
            while not crowd.done():
                waits.append(await time_command(server))
                await asyncio.wait([crowd], timeout=1)
            seconds = time.perf_counter() - started
            watching.cancel()
            stop.set()
    answered = sum(reply.kind != "error" for reply in crowd.result())
    print(f"{answered} of {USERS} users answered in {seconds:.0f} s")
    print(f"slowest acknowledgement {max(waits) * 1000:.0f} ms, longest lag {max(lags) * 1000:.0f} ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(measure(sys.argv[1], folder))
