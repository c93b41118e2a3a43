"""Each process's memory while 1,000 users talk to a gateway, with PostgreSQL, NATS and a worker without a model.

PYTHONPATH=. python benchmarks/soak.py [MINUTES [MESSAGES_A_SECOND]]

It measures memory and not time, so the machine need not be idle. It fails if a message goes unanswered, or if a process
grows by over 5% after the first quarter of the run.
"""

import asyncio
import random
import sys
import time
from itertools import cycle

import psutil
from cluster import cpu_seconds, messages, open_cluster

from tests.support.telegram_server import TelegramServer
from tests.support.waiting import until

USERS = 1000
COMMANDS = ("/emotion proud", "/retry", "/why", "/reset", "/forget")
COMMAND_SHARE = 0.1
SAMPLES = 20
MOST_GROWTH = 0.05


async def measure(minutes: float = 20, rate: float = 1.5) -> None:
    rng, texts = random.Random(0), messages()
    users = cycle(rng.sample(range(1000, 1000 + USERS), USERS))
    each_sample = max(1, round(60 * minutes * rate / SAMPLES))
    async with open_cluster(postgres=True, EMOTONE_MODEL__WORKER_REQUESTS="4") as cluster, TelegramServer() as telegram:
        members = {
            "gateway": await cluster.fleet.webhook_gateway(telegram),
            "worker": await cluster.fleet.start("worker"),
        }
        await cluster.fleet.healthy()
        parts = {name: psutil.Process(member.process.pid) for name, member in members.items()}
        parts["NATS"] = cluster.servers["NATS"]
        sizes: dict[str, list[float]] = {name: [] for name in parts}
        started, cpu_before, sent = time.monotonic(), cpu_seconds(psutil.Process()), 0
        for _ in range(SAMPLES):
            for _ in range(each_sample):
                await asyncio.sleep(started + sent / rate - time.monotonic())
                text = rng.choice(COMMANDS if rng.random() < COMMAND_SHARE else texts)
                message = telegram.message(text, next(users))
                await cluster.fleet.post({"update_id": next(telegram.update_ids), "message": message})
                sent += 1
            for name, process in parts.items():
                sizes[name].append(process.memory_info().rss / 1e6)
        await until(lambda: len(telegram.posts) + len(telegram.called("editMessageText")) >= sent)
        apologies = await members["gateway"].metric('emotone_answer_seconds_count{kind="error"')
        seconds = time.monotonic() - started
        cores = (cpu_seconds(psutil.Process()) - cpu_before) / seconds
    print(
        f"{sent} messages answered in {seconds / 60:.1f} minutes, {apologies:.0f} with an apology, on {cores:.2f} cores"
    )
    growth = {name: series[-1] / series[SAMPLES // 4 - 1] - 1 for name, series in sizes.items()}
    for name, series in sizes.items():
        print(f"{name}: {growth[name]:+.1%} after the first quarter. MB: {' '.join(f'{size:.1f}' for size in series)}")
    if apologies or max(growth.values()) > MOST_GROWTH:
        sys.exit("The soak failed.")


if __name__ == "__main__":
    asyncio.run(measure(*map(float, sys.argv[1:])))
