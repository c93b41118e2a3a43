"""Emotone inside someone else's bot, whose syncing, intents and logging stay its own."""

import asyncio
from contextlib import AsyncExitStack

import discord
from discord import app_commands
from discord.ext import commands

from emotone.bot._app import open_desk
from emotone.bot._config.loading import load_plugin_config
from emotone.bot.discord._listener import Listener
from emotone.bot.discord._slash import slash_commands
from emotone.engine import EmotoneError, logger


async def setup(bot: commands.Bot | commands.AutoShardedBot) -> None:
    """Called by `load_extension`. The first use downloads and builds the model."""
    await bot.add_cog(Emotone(bot))


class Emotone(commands.Cog):
    def __init__(self, bot: commands.Bot | commands.AutoShardedBot) -> None:
        self._bot = bot

    async def cog_load(self) -> None:
        config = await asyncio.to_thread(load_plugin_config)
        name, tree = config.plugin.group, self._bot.tree
        if tree.get_command(name):
            raise EmotoneError(f"This bot already has /{name}. Set plugin.group to another name.")
        if config.discord.mention_free_channels and not self._bot.intents.message_content:
            logger.warning("discord.mention_free_channels does nothing until this bot asks for message_content.")
        async with AsyncExitStack() as stack:
            prefix = f"/{name} "
            desk = await stack.enter_async_context(open_desk(config, command_prefix=prefix))
            listener = Listener(desk, self._bot, prefix, self._is_host_command)
            group = app_commands.Group(name=name, description="Talk to a bot that reads how you feel")
            for command in slash_commands(listener.on_command):
                group.add_command(command)
            tree.add_command(group)
            stack.callback(tree.remove_command, name)
            for handler in (listener.on_message, listener.on_raw_message_edit, listener.on_interaction):
                self._bot.add_listener(handler)
                stack.callback(self._bot.remove_listener, handler)
            stack.push_async_callback(listener.close)
            self._loaded = stack.pop_all()

    async def cog_unload(self) -> None:
        await self._loaded.aclose()

    async def _is_host_command(self, message: discord.Message) -> bool:
        return (await self._bot.get_context(message)).valid
