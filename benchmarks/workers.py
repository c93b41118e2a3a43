"""Replies a second from two workers, each pinned to one core, and from one.

PYTHONPATH=. python benchmarks/workers.py small [MESSAGES]

Run it on an idle machine. Both get the same messages, all at once, so that their batches stay full.
"""

import asyncio
import sys
import time

import psutil
from cluster import messages, open_cluster

from emotone.engine._protocol import Request, Responder, Turn


async def replies_a_second(responder: Responder, texts: list[str]) -> float:
    started = time.perf_counter()
    await asyncio.gather(*(responder.respond(Request((Turn("user", t),), seed=n)) for n, t in enumerate(texts)))
    return len(texts) / (time.perf_counter() - started)


async def measure(model: str, count: int = 16) -> None:
    texts, cores = messages()[:count], psutil.Process().cpu_affinity()
    if len(cores) < 2:
        sys.exit("This needs two cores.")
    async with open_cluster() as cluster, cluster.open_remote() as remote:
        workers = [await cluster.real_worker(model, EMOTONE_MODEL__THREADS="1") for _ in range(2)]
        for worker, core in zip(workers, cores, strict=False):
            psutil.Process(worker.process.pid).cpu_affinity([core])
        await cluster.fleet.healthy()
        await replies_a_second(remote, messages()[-2:])  # A worker's first reply pages its weights in.
        two = await replies_a_second(remote, texts)
        await workers[1].stop()
        one = await replies_a_second(remote, texts)
    print(f"one worker {one:.3f} replies a second, two workers {two:.3f}, which is {two / one:.2f} times as many")


if __name__ == "__main__":
    asyncio.run(measure(sys.argv[1], *map(int, sys.argv[2:])))
