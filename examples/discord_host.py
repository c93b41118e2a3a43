"""A discord.py bot of your own, with Emotone inside. Set DISCORD_TOKEN and run it."""

import os

import discord
from discord.ext import commands


class Host(commands.Bot):
    async def setup_hook(self) -> None:
        await self.load_extension("emotone.bot.discord")  # Adds /emotone, and answers mentions and DMs.
        await self.tree.sync()  # Needed only when the commands have changed.


Host("!", intents=discord.Intents.default()).run(os.environ["DISCORD_TOKEN"])
