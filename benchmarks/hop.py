"""What a worker adds to one user's wait: the hop through NATS, and the loss of the prefix cache.

PYTHONPATH=. python benchmarks/hop.py small [MESSAGES]

Run it on an idle machine. The hop is timed by itself, against a worker that answers at once, since it would drown in
the spread of the model's own times.
"""

import asyncio
import statistics
import sys
import time

from cluster import messages, open_cluster
from harness import open_as_served

from emotone.engine._protocol import Request, Responder, Turn

TURNS_PER_CHAT = 5
HOPS_PER_MESSAGE = 20


async def chat(responder: Responder, texts: list[str]) -> list[float]:
    waits: list[float] = []
    turns: tuple[Turn, ...] = ()
    for number, text in enumerate(texts):
        turns = (*(turns if number % TURNS_PER_CHAT else ()), Turn("user", text))
        started = time.perf_counter()
        response = await responder.respond(Request(turns, seed=number, cache_key=str(number // TURNS_PER_CHAT)))
        waits.append(time.perf_counter() - started)
        turns += (Turn("bot", response.text),)
    return waits


async def measure(model: str, count: int = 5) -> None:
    texts = messages()[:count]
    async with open_as_served(model) as responder:
        local = statistics.median(await chat(responder, texts))
    async with open_cluster() as cluster, cluster.open_remote() as remote:
        instant = await cluster.fleet.start("worker", EMOTONE_MODEL__WORKER_REQUESTS="4")
        await cluster.fleet.healthy()
        hops = [wait for _ in range(HOPS_PER_MESSAGE) for wait in await chat(remote, texts)]
        await instant.stop()
        await cluster.real_worker(model)
        await cluster.fleet.healthy()
        remotely = statistics.median(await chat(remote, texts))
    hop = statistics.median(hops)
    print(f"the hop alone: median {hop * 1000:.1f} ms, slowest of {len(hops)} {max(hops) * 1000:.1f} ms")
    print(f"a reply from a worker: median {remotely:.2f} s, of which the hop is {hop / remotely:.2%}")
    print(f"a reply in the bot's own process, with its prefix cache: median {local:.2f} s")


if __name__ == "__main__":
    asyncio.run(measure(sys.argv[1], *map(int, sys.argv[2:])))
