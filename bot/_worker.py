"""`emotone worker`: the model, for bots elsewhere."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import TYPE_CHECKING

from emotone.bot import _assembly
from emotone.bot._cluster import nats_servers, queue_key
from emotone.bot._config import Config
from emotone.bot._supervisor import stop_on_signals
from emotone.engine._failures import logger
from emotone.engine._remote.wire import Wire

if TYPE_CHECKING:
    from emotone.engine._remote.worker import Worker


async def work(config: Config) -> None:
    stop = asyncio.Event()
    async with open_worker(config) as worker:
        with stop_on_signals(stop):
            await worker.serve(stop)


@asynccontextmanager
async def open_worker(config: Config) -> AsyncIterator["Worker"]:
    servers = nats_servers(config)
    from emotone.engine._remote.connection import connect, warn_of_strangers
    from emotone.engine._remote.worker import Worker

    wire = Wire(queue_key(config))
    # A conversation's next turn may go to another worker, and /forget must not have to reach them all.
    uncached = config.model_copy(update={"model": config.model.model_copy(update={"prefix_cache_mb": 0})})
    async with AsyncExitStack() as stack:
        # NATS comes first, so that a wrong address is reported before a long download.
        client = await stack.enter_async_context(connect(servers))
        await warn_of_strangers(client, wire)
        responder = await stack.enter_async_context(_assembly.open_model(uncached))
        worker = Worker(client, wire, responder, config.model.worker_requests)
        if config.monitoring.port:
            from emotone.bot._monitoring import monitor_worker  # Loads a web server.

            await stack.enter_async_context(
                monitor_worker(config.monitoring, lambda: client.is_connected, responder.works, lambda: worker.busy)
            )
        logger.info("Serving the queue %s at %s, up to %d requests at once.", wire.stream, servers, worker.room)
        yield worker
