"""Puts the store, the model and the Engine together."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import cast

from emotone.bot._cluster import open_workers
from emotone.bot._config import Config, reveal
from emotone.bot._config_loading import load_config
from emotone.bot._desk import Desk
from emotone.engine._engine import Engine
from emotone.engine._protocol import LocalResponder, Responder
from emotone.engine._store import Store, open_store


@asynccontextmanager
async def open_engine(config: str | Path | None = None) -> AsyncIterator[Engine]:
    """Open an Engine with this config file, or with the one that the command line would find.

    The first use downloads and builds the model. Raises EmotoneError, with the remedy, if anything cannot be opened.
    """
    loaded = await asyncio.to_thread(load_config, Path(config) if config else None)
    async with open_desk(loaded, serving=False) as desk:
        yield desk.engine


@asynccontextmanager
async def open_desk(
    config: Config, *, seed: int | None = None, command_prefix: str = "/", serving: bool = True
) -> AsyncIterator[Desk]:
    """Only a desk that is `serving` a platform may change the limits of the workers' queue."""
    # The store comes first, so that a wrong key is reported before a long download.
    async with (
        open_configured_store(config) as store,
        open_workers(config, serving=serving) if config.model.remote else nullcontext() as workers,
        nullcontext() if workers else open_model(config) as model,
        Engine(cast(Responder, workers or model), store, config.policy(seed)) as engine,
    ):
        desk = Desk(engine, store, config, command_prefix, workers, model)
        try:
            yield desk
        finally:
            with suppress(TimeoutError):
                await asyncio.wait_for(desk.drain(), config.limits.deadline_seconds)


def open_configured_store(config: Config) -> AbstractAsyncContextManager[Store]:
    return open_store(config.home, config.key_file, reveal(config.store.key), url=reveal(config.store.url))


def open_model(config: Config) -> AbstractAsyncContextManager[LocalResponder]:
    from emotone.bot._model import open_responder  # Loads onnxruntime.

    return open_responder(config.model.name, config.bundles, replace(config.model.options, graph=config.graph))
