"""The optional /health and /metrics endpoints."""

from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import partial
from typing import TYPE_CHECKING

from aiohttp import web
from prometheus_client import (
    CONTENT_TYPE_LATEST,
    CollectorRegistry,
    Gauge,
    Histogram,
    ProcessCollector,
    generate_latest,
)

from emotone.bot._config.sections import MonitoringConfig
from emotone.bot._desk.desk import Desk
from emotone.bot._serve.listening import listening

if TYPE_CHECKING:
    from emotone.engine import Worker

Report = Callable[[], Awaitable[dict[str, dict[str, bool]]]]
"""Whether each part works, in groups. It may also bring gauges up to date."""

_SECONDS = (0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120)


def monitor(desk: Desk, connected: Mapping[str, bool]) -> AbstractAsyncContextManager[None]:
    registry, workers = _measure(desk, connected), desk.workers
    depth = Gauge("emotone_worker_queue_depth", "Requests in the workers' queue", registry=None)
    if workers:
        registry.register(depth)

    async def report() -> dict[str, dict[str, bool]]:
        services = {"database": desk.engine.store_connected} if desk.config.store.url else {}
        if desk.model:
            services["model"] = await desk.model.works()
        if workers:
            services["workers"] = await workers.has_worker()
            depth.set(await workers.queue.depth())
        return {"platforms": dict(connected), "services": services}

    return _serve(desk.config.monitoring, registry, report)


def monitor_worker(address: MonitoringConfig, worker: "Worker") -> AbstractAsyncContextManager[None]:
    registry = _registry()
    busy = Gauge("emotone_worker_requests", "Requests that this worker has in hand", registry=registry)
    busy.set_function(lambda: worker.busy)

    async def report() -> dict[str, dict[str, bool]]:
        return {"services": {"nats": worker.connected, "model": await worker.works()}}

    return _serve(address, registry, report)


@asynccontextmanager
async def _serve(address: MonitoringConfig, registry: CollectorRegistry, report: Report) -> AsyncIterator[None]:
    async def health(_: web.Request) -> web.Response:
        groups = await report()
        healthy = all(all(parts.values()) for parts in groups.values())
        return web.json_response({"healthy": healthy, **groups}, status=200 if healthy else 503)

    async def metrics(_: web.Request) -> web.Response:
        await report()
        return web.Response(body=generate_latest(registry), headers={"Content-Type": CONTENT_TYPE_LATEST})

    application = web.Application()
    application.add_routes([web.get("/health", health), web.get("/metrics", metrics)])
    assert address.port
    async with listening(application, address.host, address.port, "monitoring.port or its host"):
        yield


def _registry() -> CollectorRegistry:
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    return registry


def _measure(desk: Desk, connected: Mapping[str, bool]) -> CollectorRegistry:
    registry = _registry()
    Gauge("emotone_queued_messages", "Messages in flight", registry=registry).set_function(lambda: desk.engine.queued)
    up = Gauge("emotone_connected", "Whether a platform is connected", ["platform"], registry=registry)
    for platform in connected:
        up.labels(platform).set_function(partial(connected.__getitem__, platform))
    answers = Histogram(
        "emotone_answer_seconds", "Time to an answer", ["platform", "kind"], buckets=_SECONDS, registry=registry
    )
    desk.on_answer = lambda platform, kind, seconds: answers.labels(platform, kind).observe(seconds)
    return registry
