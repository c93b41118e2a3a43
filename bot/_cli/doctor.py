"""`emotone doctor`: checks each part, and names the remedy for each fault."""

import asyncio
import os
import shutil
from collections.abc import Awaitable, Callable
from contextlib import suppress
from importlib import metadata
from pathlib import Path

from emotone.bot._accounts import TOKEN_HELP, check_discord, check_telegram
from emotone.bot._app import open_workers
from emotone.bot._config.loading import TOKEN_VARIABLES
from emotone.bot._config.sections import Config, reveal
from emotone.engine import DATABASE_NAME, EmotoneError, StoreError, check_store, describe
from emotone.export import ShippedModels

_MIN_FREE_BYTES = 50_000_000
_STORE_STATES = {
    "blank": "has no data yet. The first run sets it up.",
    "older": "takes writes, and the key fits. Its format is older: the next start upgrades it.",
    "current": "is whole and takes writes, and the key fits.",
}


async def diagnose(config: Config, *, speed: bool = False) -> bool:
    """Print a line or two for each part, and return whether all are well."""
    checks: dict[str, Callable[[Config], Awaitable[list[str]]]] = {
        "store": _store,
        "runtime": _runtime,
        "model": _workers if config.model.remote else _model,
        "discord": _discord,
        "telegram": _telegram,
    }
    if speed:
        checks["speed"] = _speed
    healthy = True
    for part, check in checks.items():
        try:
            print(f"ok    {part}: " + "\n      ".join(await check(config)))
        except Exception as error:
            print(f"FAIL  {part}: {describe(error)}")
            healthy = False
    return healthy


async def _store(config: Config) -> list[str]:
    database, url = config.home / DATABASE_NAME, reveal(config.store.url)
    if not url:
        _check_writable(config.home)
        # This is checked before the database is opened, which would leave read-only side files beside it.
        for file in sorted(config.home.glob(f"{DATABASE_NAME}*")):
            if file.suffix in (".db", ".db-wal", ".db-shm", ".lock") and not os.access(file, os.R_OK | os.W_OK):
                raise StoreError(f"{file} is read-only to you. Make the bot's user its owner, and let it write.")
        if database.exists() and shutil.disk_usage(config.home).free < _MIN_FREE_BYTES:
            raise StoreError(f"The disk that holds {database} is nearly full. Free some space.")
    state = await check_store(config.home, config.key_file, reveal(config.store.key), url)
    unused = [f"{database} is not in use. `emotone copy-store` copies it."] if url and database.exists() else []
    return [f"{'PostgreSQL' if url else database} {_STORE_STATES[state]}", *unused]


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
        return [await workers.check()]


async def _model(config: Config) -> list[str]:
    from emotone.engine import check_model  # Loads onnxruntime, which may be what is broken.

    return await asyncio.to_thread(check_model, config.model.name, ShippedModels(config.bundles), config.model.options)


async def _speed(config: Config) -> list[str]:
    """Of this machine's own model, even if workers serve the bot."""
    from emotone.engine import try_model

    return await try_model(config.model.name, ShippedModels(config.bundles), config.inference)


async def _discord(config: Config) -> list[str]:
    token = config.discord.token
    return await check_discord(config.discord, token.get_secret_value()) if token else _no_token("discord")


async def _telegram(config: Config) -> list[str]:
    token = config.telegram.token
    return await check_telegram(config.telegram, token.get_secret_value()) if token else _no_token("telegram")


def _no_token(platform: str) -> list[str]:
    return [f"Off, since {TOKEN_VARIABLES[platform]} is not set.", TOKEN_HELP[platform]]
