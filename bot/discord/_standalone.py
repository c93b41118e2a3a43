"""Emotone as a Discord bot of its own, which also tells Discord its commands."""

import asyncio
import hashlib
import json
from collections.abc import Callable, Iterable
from typing import Any

import discord
from discord import app_commands
from discord.gateway import DiscordWebSocket
from discord.http import Route
from yarl import URL

from emotone.bot._accounts import NEEDS_CONTENT_INTENT, token_rejected
from emotone.bot._config.sections import DiscordConfig
from emotone.bot._desk.desk import Desk
from emotone.bot._proxy import aiohttp_route
from emotone.bot.discord._listener import Listener
from emotone.bot.discord._requests import explain_refusals
from emotone.bot.discord._slash import SlashCommand, slash_commands
from emotone.engine import EmotoneError, Engine, log_failure, logger

_TOKEN_REVOKED = 4004
_SHARDING_REQUIRED = 4011
_SYNC_PATIENCE_SECONDS = 10
"""A rate-limited sync can wait for hours, so after this long it goes on beside the bot."""


async def serve(desk: Desk, stop: asyncio.Event, connected: Callable[[bool], None]) -> None:
    _configure_library(desk.config.discord)
    async with (_ShardedClient if desk.config.discord.shard_count else _Client)(desk, connected) as client:
        running, stopping = asyncio.create_task(_run(client, desk)), asyncio.create_task(stop.wait())
        try:
            await asyncio.wait([running, stopping], return_when=asyncio.FIRST_COMPLETED)
            await client.listener.close()
            if running.done():
                running.result()
        finally:
            running.cancel()
            stopping.cancel()
            await asyncio.gather(running, stopping, return_exceptions=True)


class _Client(discord.Client):
    def __init__(self, desk: Desk, connected: Callable[[bool], None], **shards: Any) -> None:
        content = bool(desk.config.discord.mention_free_channels)
        intents = discord.Intents(guilds=True, messages=True, message_content=content)
        # A message cache would hold text that /forget cannot reach.
        super().__init__(intents=intents, max_messages=None, **aiohttp_route(desk.config.discord.api_url), **shards)
        self.listener = Listener(desk, self)
        self.on_message = self.listener.on_message
        self.on_raw_message_edit = self.listener.on_raw_message_edit
        self.on_interaction = self.listener.on_interaction
        self._report = connected

    async def on_connect(self) -> None:
        logger.info("Connected to Discord as %s.", self.user)
        self._report(True)

    async def on_resumed(self) -> None:
        self._report(True)

    async def on_disconnect(self) -> None:
        self._report(False)


class _ShardedClient(_Client, discord.AutoShardedClient):
    """It counts as connected while all its shards are."""

    def __init__(self, desk: Desk, connected: Callable[[bool], None]) -> None:
        config = desk.config.discord
        ids = sorted(map(int, config.shard_ids)) or list(range(config.shard_count or 1))
        super().__init__(desk, lambda _: None, shard_count=config.shard_count, shard_ids=ids)
        self._down = set(ids)
        self._report_all = connected

    async def on_shard_connect(self, shard: int) -> None:
        self._down.discard(shard)
        self._report_all(not self._down)

    on_shard_resumed = on_shard_connect

    async def on_shard_disconnect(self, shard: int) -> None:
        self._down.add(shard)
        self._report_all(False)


async def _run(client: _Client, desk: Desk) -> None:
    """Returns only on a failure, since discord.py reconnects by itself."""
    token = desk.config.discord.token
    try:
        await client.login(token.get_secret_value() if token else "")
        tree = command_tree(client, slash_commands(client.listener))
        shards = desk.config.discord.shard_ids
        syncs = not shards or "0" in shards  # Commands are shared by all shards, so only one process syncs them.
        syncing = asyncio.create_task(sync_if_changed(tree, desk.engine) if syncs else asyncio.sleep(0))
        try:
            await asyncio.wait([syncing], timeout=_SYNC_PATIENCE_SECONDS)
            await client.connect()
        finally:
            syncing.cancel()
    except discord.LoginFailure:
        raise token_rejected("discord") from None
    except discord.PrivilegedIntentsRequired:
        raise EmotoneError(NEEDS_CONTENT_INTENT) from None
    except discord.ConnectionClosed as error:
        if error.code == _TOKEN_REVOKED:
            raise token_rejected("discord") from None
        if error.code == _SHARDING_REQUIRED:
            raise EmotoneError("This bot must shard. Set discord.shard_count, to 1 for every 1,000 servers.") from None
        raise


def _configure_library(config: DiscordConfig) -> None:
    """discord.py keeps these for the whole process, which is why a plugin leaves them alone."""
    Route.BASE = config.api_url
    DiscordWebSocket.DEFAULT_GATEWAY = URL(config.gateway_url)
    discord.VoiceClient.warn_nacl = discord.VoiceClient.warn_dave = False


def command_tree(client: discord.Client, commands: Iterable[SlashCommand]) -> app_commands.CommandTree:
    """Call it after the login: a command may offer a user install only if its application does."""
    for_users = client.application is not None and client.application.user_integration_config is not None
    tree = app_commands.CommandTree(
        client,
        allowed_installs=app_commands.AppInstallationType(guild=True, user=for_users),
        allowed_contexts=app_commands.AppCommandContext(guild=True, dm_channel=True, private_channel=for_users),
    )
    for command in commands:
        tree.add_command(command)
    return tree


async def sync_if_changed(tree: app_commands.CommandTree, engine: Engine) -> None:
    """Discord rations syncs. If one fails, mentions still work, and the next start tries again."""
    key, commands = f"discord commands of {tree.client.application_id}", tree.get_commands()
    digest = hashlib.sha256(json.dumps([command.to_dict(tree) for command in commands]).encode()).hexdigest()
    try:
        with explain_refusals():
            # Another program with the same token may have replaced them.
            registered = {command.name for command in await tree.fetch_commands()}
            if await engine.platform_state(key) != digest or registered != {command.name for command in commands}:
                await tree.sync()
                await engine.set_platform_state(key, digest)
    except Exception as error:
        log_failure("update the slash commands", error)
