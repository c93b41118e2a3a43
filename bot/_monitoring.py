"""The optional /health and /metrics endpoints."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from functools import partial

from aiohttp import web
from prometheus_client import (
    CONTENT_TYPE_LATEST,
    CollectorRegistry,
    Gauge,
    Histogram,
    ProcessCollector,
    generate_latest,
)

from emotone.bot._config_loading import ConfigError
from emotone.bot._desk import Desk

_SECONDS = (0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)


@asynccontextmanager
async def monitor(desk: Desk, connected: Mapping[str, bool]) -> AsyncIterator[None]:
    registry = _measure(desk, connected)

    async def health(_: web.Request) -> web.Response:
        healthy = all(connected.values())
        return web.json_response({"healthy": healthy, "platforms": dict(connected)}, status=200 if healthy else 503)

    async def metrics(_: web.Request) -> web.Response:
        return web.Response(body=generate_latest(registry), headers={"Content-Type": CONTENT_TYPE_LATEST})

    application = web.Application()
    application.add_routes([web.get("/health", health), web.get("/metrics", metrics)])
    runner = web.AppRunner(application, access_log=None)
    await runner.setup()
    try:
        address = desk.config.monitoring
        try:
            await web.TCPSite(runner, address.host, address.port).start()
        except OSError as error:
            raise ConfigError(
                f"Cannot listen on {address.host}:{address.port}: {error.strerror}. Change monitoring.port or its host."
            ) from None
        yield
    finally:
        await runner.cleanup()


def _measure(desk: Desk, connected: Mapping[str, bool]) -> CollectorRegistry:
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    Gauge("emotone_queued_messages", "Messages in flight", registry=registry).set_function(lambda: desk.engine.queued)
    up = Gauge("emotone_connected", "Whether a platform is connected", ["platform"], registry=registry)
    for platform in connected:
        up.labels(platform).set_function(partial(connected.__getitem__, platform))
    answers = Histogram(
        "emotone_answer_seconds", "Time to an answer", ["platform", "kind"], buckets=_SECONDS, registry=registry
    )
    desk.on_answer = lambda platform, kind, seconds: answers.labels(platform, kind).observe(seconds)
    return registry
