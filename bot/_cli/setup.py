"""`emotone init`, from nothing to a config and an invite link, and `emotone copy-store`, from SQLite to PostgreSQL."""

import asyncio
import json
import os
import sys
from collections.abc import Awaitable
from pathlib import Path

import typer

from emotone.bot._accounts import (
    TOKEN_HELP,
    TokenRejectedError,
    check_discord,
    check_telegram,
    discord_id_in,
    discord_invite,
)
from emotone.bot._app import open_configured_store
from emotone.bot._config.loading import (
    TOKEN_VARIABLES,
    ConfigError,
    build_config,
    find_config,
    home_config,
    load_config,
)
from emotone.bot._config.sections import Config, reveal
from emotone.engine import DATABASE_NAME, EmotoneError, StoreError, open_store

_HEADER = "# Emotone's config. Every key has a default: config.example.toml explains them all.\n"


def initialise(given: Path | None) -> None:
    path = find_config(given) or home_config()
    if path.exists():
        config = load_config(given)
        print(f"{path} exists, so I left it alone. Edit it, or delete it and run this again.")
        asyncio.run(_show_invites(config))
    else:
        tokens = {platform: _ask_token(platform) for platform in TOKEN_VARIABLES}
        # The tokens are checked first, so that a mistyped one leaves no config to clean up.
        asyncio.run(_show_invites(build_config({name: {"token": t} for name, t in tokens.items()}, "your answers")))
        _write(path, tokens)
        print(f"Wrote {path}.")
    print(f"Start the bot with: emotone run{f' --config {given}' if given else ''}")


def _ask_token(platform: str) -> str:
    if os.environ.get(TOKEN_VARIABLES[platform]):
        print(f"{platform.title()}: using {TOKEN_VARIABLES[platform]}, which stays out of the file.")
        return ""
    print(f"{platform.title()}: {TOKEN_HELP[platform]}")
    if not sys.stdin.isatty():
        return sys.stdin.readline().strip()
    return str(typer.prompt("Paste the token, or press Enter to skip", "", hide_input=True, show_default=False)).strip()


async def _show_invites(config: Config) -> None:
    if config.discord.token:
        token = config.discord.token.get_secret_value()
        if not await _show(check_discord(config.discord, token)) and (application_id := discord_id_in(token)):
            print(f"Invite it: {discord_invite(application_id)}")
    if config.telegram.token:
        await _show(check_telegram(config.telegram, config.telegram.token.get_secret_value()))


async def _show(check: Awaitable[list[str]]) -> bool:
    try:
        print(*await check, sep="\n")
    except TokenRejectedError:
        raise
    except EmotoneError as error:
        print(f"{error} `emotone doctor` checks again.")
        return False
    return True


def _write(path: Path, tokens: dict[str, str]) -> None:
    sections = "".join(f"\n[{platform}]\ntoken = {json.dumps(token)}\n" for platform, token in tokens.items())
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.touch(mode=0o600, exist_ok=False)
        path.write_text(_HEADER + sections, encoding="utf-8")
    except OSError as error:
        raise ConfigError(f"Cannot write {path}: {error.strerror}. Name another file with --config.") from None


async def copy_store(config: Config) -> str:
    source = config.home / DATABASE_NAME
    if not config.store.url:
        raise ConfigError("Set store.url to the PostgreSQL database to copy into.")
    if not source.exists():
        raise StoreError(f"There is no {source} to copy. Set EMOTONE_HOME to the folder that holds it.")
    async with open_store(config.home, config.key_file, reveal(config.store.key)) as sqlite:
        await sqlite.check()
    async with open_configured_store(config) as target:
        counts = await target.copy_from(source)
    rows = ", ".join(f"{count:,} in {table}" for table, count in counts.items())
    return f"Copied and verified every row: {rows}.\n/forget no longer reaches {source}: delete it once the bot works."
