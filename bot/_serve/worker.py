"""`emotone worker`: the model, for bots elsewhere."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import TYPE_CHECKING

from emotone.bot import _app
from emotone.bot._app import nats_servers, queue_key
from emotone.bot._config.sections import Config
from emotone.bot._serve.supervisor import stop_on_signals
from emotone.engine import logger

if TYPE_CHECKING:
    from emotone.engine import Worker


async def work(config: Config) -> None:
    stop = asyncio.Event()
    async with open_worker(config) as worker:
        with stop_on_signals(stop):
            await worker.serve(stop)


@asynccontextmanager
async def open_worker(config: Config) -> AsyncIterator["Worker"]:
    servers = nats_servers(config)
    from emotone.engine import join_workers  # Needs the cluster extra.

    # Workers cache no prompts: the next turn may go to another worker, and /forget would have to reach them all.
    uncached = config.model_copy(update={"model": config.model.model_copy(update={"prefix_cache_mb": 0})})
    async with AsyncExitStack() as stack:
        worker = await stack.enter_async_context(
            join_workers(servers, queue_key(config), _app.open_model(uncached), config.model.worker_requests)
        )
        if config.monitoring.port:
            from emotone.bot._serve.monitoring import monitor_worker  # Loads a web server.

            await stack.enter_async_context(monitor_worker(config.monitoring, worker))
        logger.info("Serving the queue %s at %s, up to %d requests at once.", worker.name, servers, worker.room)
        yield worker
