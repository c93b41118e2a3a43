"""Puts the Engine together from the config: the store, and the model or its workers."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING, cast

from emotone.bot._config.loading import ConfigError, load_config
from emotone.bot._config.sections import Config, reveal
from emotone.bot._desk.desk import Desk
from emotone.bot._hosting import shared_model
from emotone.engine import (
    DATABASE_NAME,
    Conversation,
    Engine,
    LocalResponder,
    Meaning,
    Responder,
    Store,
    Transcript,
    ensure_key,
    open_store,
    require_cluster_extra,
)

if TYPE_CHECKING:
    from emotone.engine import RemoteResponder, Servers

_TRIAL = Transcript((), "I went for a walk in the park today.")


@asynccontextmanager
async def open_engine(config: str | Path | None = None) -> AsyncIterator[Engine]:
    """Open an Engine with this config file, or with the one that the command line would find.

    The first use downloads and builds the model. Raises EmotoneError, with the remedy, if anything cannot be opened.
    """
    loaded = await asyncio.to_thread(load_config, Path(config) if config else None)
    async with open_desk(loaded, serving=False, embedded=True) as desk:
        yield desk.engine


@asynccontextmanager
async def open_desk(
    config: Config, *, seed: int | None = None, command_prefix: str = "/", serving: bool = True, embedded: bool = False
) -> AsyncIterator[Desk]:
    """Only a desk that is `serving` a platform may change the limits of the workers' queue.

    Those that are `embedded` in someone else's program share their model.
    """
    (meaning := Meaning()).prepare(lambda: build_finder(config))
    # The store comes first, so that a wrong key is reported before a long download.
    async with (
        open_configured_store(config) as store,
        open_workers(config, serving=serving) if config.model.remote else nullcontext() as workers,
        nullcontext() if workers else (_share_model if embedded else open_model)(config) as model,
        Engine(cast(Responder, workers or model), store, config.policy(seed), meaning=meaning) as engine,
    ):
        if workers:
            workers.standby.prepare(lambda: build_readers(config))
        desk = Desk(engine, config, command_prefix, workers, model)
        try:
            yield desk
        finally:
            with suppress(TimeoutError):
                await asyncio.wait_for(desk.drain(), config.limits.deadline_seconds)


@asynccontextmanager
async def timing_a_reply(desk: Desk) -> AsyncIterator[None]:
    """Have one reply written in the background, so that the Engine knows the model's pace before a crowd comes."""

    async def ask() -> None:
        if not desk.workers or await desk.workers.has_worker():
            await desk.engine.complete(Conversation("trial", ""), _TRIAL)

    trial = asyncio.create_task(ask())
    try:
        yield
    finally:
        trial.cancel()
        await asyncio.wait([trial])


def open_configured_store(config: Config) -> AbstractAsyncContextManager[Store]:
    return open_store(config.home, config.key_file, reveal(config.store.key), url=reveal(config.store.url))


def open_model(config: Config) -> AbstractAsyncContextManager[LocalResponder]:
    from emotone.engine import open_responder  # Loads onnxruntime.
    from emotone.export import ShippedModels

    return open_responder(config.model.name, ShippedModels(config.bundles), config.inference)


def build_readers(config: Config) -> Path:
    from emotone.export import built_readers

    return built_readers(config.bundles)


def build_finder(config: Config) -> Path:
    from emotone.export import built_finder

    return built_finder(config.bundles)


def _share_model(config: Config) -> AbstractAsyncContextManager[LocalResponder]:
    return shared_model((config.model.name, config.bundles, config.inference), lambda: open_model(config))


def open_workers(config: Config, *, serving: bool = True) -> AbstractAsyncContextManager["RemoteResponder"]:
    servers = nats_servers(config)
    from emotone.engine import open_remote

    size, seconds = config.nats.queued_requests, config.limits.deadline_seconds
    return open_remote(servers, queue_key(config), size, seconds, serving=serving)


def nats_servers(config: Config) -> "Servers":
    if not config.model.remote:
        raise ConfigError("A worker needs a NATS server. Set model.remote, such as nats://127.0.0.1:4222.")
    require_cluster_extra("nats", "model.remote")
    from emotone.engine import Servers

    nats = config.nats
    password, token = reveal(nats.password), reveal(nats.auth_token)
    return Servers(config.model.remote.split(","), nats.user, password, token, nats.tls_ca, nats.tls_cert, nats.tls_key)


def queue_key(config: Config) -> str:
    """Without one of its own the queue uses the store's, so that bots and workers in one home need no set-up."""
    if key := reveal(config.nats.key) or reveal(config.store.key):
        return key
    return ensure_key(config.key_file, may_create=not (config.home / DATABASE_NAME).exists())
