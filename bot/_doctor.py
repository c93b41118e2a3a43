"""`emotone doctor`: checks each part, and names the remedy for each fault."""

import asyncio
import os
import shutil
from collections.abc import Awaitable, Callable
from contextlib import suppress
from importlib import metadata
from pathlib import Path

from emotone.bot._accounts import TOKEN_HELP, check_discord, check_telegram
from emotone.bot._assembly import open_configured_store
from emotone.bot._cluster import open_workers
from emotone.bot._config import Config
from emotone.bot._config_loading import TOKEN_VARIABLES
from emotone.engine._errors import EmotoneError, ModelError, StoreError
from emotone.engine._failures import describe
from emotone.engine._store import DATABASE_NAME

_MIN_FREE_BYTES = 50_000_000


async def diagnose(config: Config) -> bool:
    """Print a line or two for each part, and return whether all are well."""
    checks: dict[str, Callable[[Config], Awaitable[list[str]]]] = {
        "store": _store,
        "runtime": _runtime,
        "model": _workers if config.model.remote else _model,
        "discord": _discord,
        "telegram": _telegram,
    }
    healthy = True
    for part, check in checks.items():
        try:
            print(f"ok    {part}: " + "\n      ".join(await check(config)))
        except Exception as error:
            print(f"FAIL  {part}: {describe(error)}")
            healthy = False
    return healthy


async def _store(config: Config) -> list[str]:
    database = config.home / DATABASE_NAME
    if config.store.url:
        async with open_configured_store(config) as store:
            await store.check()
        unused = [f"{database} is not in use. `emotone copy-store` copies it."] if database.exists() else []
        return ["PostgreSQL takes writes, and the key fits.", *unused]
    _check_writable(config.home)
    if not database.exists():
        return [f"The first run will create {database}."]
    async with open_configured_store(config) as store:
        await store.check()
    if shutil.disk_usage(config.home).free < _MIN_FREE_BYTES:
        raise StoreError(f"The disk that holds {database} is nearly full. Free some space.")
    return [f"{database} is whole, and the key fits."]


def _check_writable(home: Path) -> None:
    nearest = next(path for path in (home, *home.absolute().parents) if os.path.lexists(path))
    if not (os.access(nearest, os.W_OK) and nearest.is_dir()):
        raise StoreError(f"{nearest} is not a folder that you can write to. Fix that, or set EMOTONE_HOME to another.")


async def _runtime(_: Config) -> list[str]:
    found = {}
    for name in ("onnxruntime", "onnxruntime-gpu"):
        with suppress(metadata.PackageNotFoundError):
            found[name] = metadata.version(name)
    if len(found) != 1:
        raise EmotoneError(
            "Exactly one of onnxruntime and onnxruntime-gpu must be installed, as they overwrite each other's files. "
            "Run `pip uninstall onnxruntime onnxruntime-gpu`, then install Emotone again."
        )
    return [f"{name} {version}" for name, version in found.items()]


async def _workers(config: Config) -> list[str]:
    async with open_workers(config, serving=False) as workers:
        from emotone.engine._remote.responder import no_worker

        if not await workers.has_worker():
            raise ModelError(no_worker(workers.name))
        return [f"Workers serve the queue {workers.name}, which holds {await workers.queue.depth():.0f} requests."]


async def _model(config: Config) -> list[str]:
    from emotone.bot._model import check_model  # Loads onnxruntime, which may be what is broken.

    return await asyncio.to_thread(check_model, config.model.name, config.bundles, config.model.options)


async def _discord(config: Config) -> list[str]:
    token = config.discord.token
    return await check_discord(config.discord, token.get_secret_value()) if token else _no_token("discord")


async def _telegram(config: Config) -> list[str]:
    token = config.telegram.token
    return await check_telegram(config.telegram, token.get_secret_value()) if token else _no_token("telegram")


def _no_token(platform: str) -> list[str]:
    return [f"Off, since {TOKEN_VARIABLES[platform]} is not set.", TOKEN_HELP[platform]]
