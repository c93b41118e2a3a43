"""Messages a second through one gateway, with PostgreSQL, NATS and a worker that answers at once.

PYTHONPATH=. python benchmarks/gateway.py [SECONDS]

Run it on an idle machine. The servers and the loopback platforms share its cores with the gateway, so each part's CPU
time for a message says more about a larger set-up than the rate does.
"""

import asyncio
import sys
import time
from collections.abc import Awaitable, Callable
from itertools import count

import psutil
from cluster import Cluster, cpu_seconds, messages, open_cluster

from tests.cluster.fleet import Member
from tests.support.discord_payloads import BOT, GENERAL
from tests.support.discord_server import DiscordServer
from tests.support.telegram_server import TelegramServer
from tests.support.waiting import until

USERS = 100
IN_FLIGHT = 32
CHATTER = 200
"""Messages that are not for the bot, between two checks that it has read them."""
SETTINGS = {"EMOTONE_LIMITS__MESSAGES_PER_MINUTE": "0", "EMOTONE_MODEL__WORKER_REQUESTS": str(IN_FLIGHT)}
TEXTS = messages()

Step = Callable[[int], Awaitable[int]]
"""Sends something as the given user, waits for its answer, and returns how many messages that was."""


async def report(name: str, cluster: Cluster, gateway: Member, step: Step, seconds: float, lanes: int) -> None:
    async def lane(first: int) -> int:
        """Lanes share no user, so that no two messages merge."""
        users, carried = range(first, USERS, lanes), 0
        for number in count():
            carried += await step(users[number % len(users)])
            if time.perf_counter() > started + seconds:
                break
        return carried

    await asyncio.gather(*(step(user) for user in range(lanes)))  # Fills the pools of connections.
    parts = {"the gateway": psutil.Process(gateway.process.pid), **cluster.servers}
    before, started = {part: cpu_seconds(process) for part, process in parts.items()}, time.perf_counter()
    carried = sum(await asyncio.gather(*map(lane, range(lanes))))
    rate = carried / (time.perf_counter() - started)
    costs = (f"{part} {(cpu_seconds(process) - before[part]) / carried * 1000:.2f}" for part, process in parts.items())
    if await gateway.metric('emotone_answer_seconds_count{kind="error"'):
        sys.exit(f"Some answers were apologies:\n{gateway.log.read_text()}")
    print(f"{name}: {rate:.0f} messages a second. CPU for each, in ms: {', '.join(costs)}")


async def on_discord(cluster: Cluster, seconds: float) -> None:
    async def route_replies() -> None:
        while True:
            awaited.pop((await discord.next_message())["message_reference"]["message_id"]).set_result(None)

    async def mention(user: int) -> int:
        message = await discord.say(f"<@{BOT}> {TEXTS[user]}", str(10**18 + user), GENERAL)
        await awaited.setdefault(int(message["id"]), asyncio.get_running_loop().create_future())
        return 1

    async def chatter(user: int) -> int:
        for _ in range(CHATTER):
            await discord.say(TEXTS[user], str(10**18 + user), GENERAL)
        await discord.suggestions("emotion", name="")  # Events are read in order.
        return CHATTER

    awaited: dict[int, asyncio.Future[None]] = {}
    async with DiscordServer() as discord:
        gateway = await cluster.fleet.start("run", **discord.environment)
        await cluster.fleet.healthy()
        routing = asyncio.create_task(route_replies())
        await report("Discord, answered", cluster, gateway, mention, seconds, IN_FLIGHT)
        await report("Discord, not for the bot", cluster, gateway, chatter, seconds / 3, 2)
        routing.cancel()
        await gateway.stop()


async def on_telegram(cluster: Cluster, seconds: float) -> None:
    async def write(user: int) -> int:
        answered = awaited[1000 + user] = asyncio.get_running_loop().create_future()
        message = telegram.message(TEXTS[user], 1000 + user)
        await cluster.fleet.post({"update_id": next(telegram.update_ids), "message": message})
        await answered
        return 1

    async def route_replies() -> None:
        while True:
            await until(lambda: telegram.posts)
            while telegram.posts:
                awaited.pop(telegram.posts.pop().chat).set_result(None)

    awaited: dict[int, asyncio.Future[None]] = {}
    async with TelegramServer() as telegram:
        gateway = await cluster.fleet.webhook_gateway(telegram)
        await cluster.fleet.healthy()
        routing = asyncio.create_task(route_replies())
        await report("Telegram, answered", cluster, gateway, write, seconds, IN_FLIGHT)
        routing.cancel()
        await gateway.stop()


async def measure(seconds: float = 10) -> None:
    async with open_cluster(postgres=True, **SETTINGS) as cluster:
        await cluster.fleet.start("worker")
        await on_discord(cluster, seconds)
        await on_telegram(cluster, seconds)


if __name__ == "__main__":
    asyncio.run(measure(*map(float, sys.argv[1:])))
