"""Emotone inside someone else's bot, whose syncing, intents and logging stay its own."""

import asyncio
from contextlib import AsyncExitStack

import discord
from discord import app_commands
from discord.ext import commands

from emotone.bot._app import open_desk, timing_a_reply
from emotone.bot._config.loading import load_plugin_config
from emotone.bot._desk.arrival import Arrival
from emotone.bot._hosting import Hooks
from emotone.bot.discord._listener import Listener
from emotone.bot.discord._slash import slash_commands
from emotone.engine import EmotoneError, Engine, logger


async def setup(bot: commands.Bot | commands.AutoShardedBot) -> None:
    """Called by `load_extension`. The first use downloads and builds the model."""
    await bot.add_cog(Emotone(bot))


class Emotone(commands.Cog):
    """What `bot.get_cog("Emotone")` returns."""

    def __init__(self, bot: commands.Bot | commands.AutoShardedBot) -> None:
        self._bot = bot
        self._hooks = Hooks[discord.Message]()
        self.veto, self.on_reply = self._hooks.veto, self._hooks.on_reply

    async def engine(self) -> Engine:
        """A coroutine, as on Telegram, where the first use opens it."""
        return self._engine

    async def cog_load(self) -> None:
        config = await asyncio.to_thread(load_plugin_config)
        name, tree = config.plugin.group, self._bot.tree
        if tree.get_command(name):
            raise EmotoneError(f"This bot already has /{name}. Set plugin.group to another name.")
        if config.discord.mention_free_channels and not self._bot.intents.message_content:
            logger.warning("discord.mention_free_channels does nothing until this bot asks for message_content.")
        async with AsyncExitStack() as stack:
            prefix = f"/{name} "
            desk = await stack.enter_async_context(open_desk(config, command_prefix=prefix, embedded=True))
            await stack.enter_async_context(timing_a_reply(desk))
            self._engine = desk.engine
            desk.on_reply(self._hooks.tell)
            listener = Listener(desk, self._bot, prefix, self._is_hosts)
            group = app_commands.Group(name=name, description="Talk to a bot that reads how you feel")
            for command in slash_commands(listener):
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

    async def _is_hosts(self, message: discord.Message, arrival: Arrival, deadline: float) -> bool:
        context = await self._bot.get_context(message)
        # `!pnig` is a slip for the host's `!ping`, but any words may follow a mention.
        has_prefix = bool(context.prefix and not context.prefix.startswith("<@"))
        is_slip = has_prefix and (context.invoked_with or "")[:1].isalpha() and not arrival.command
        return context.valid or is_slip or await self._hooks.is_vetoed(message, arrival, deadline)
