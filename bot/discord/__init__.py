"""Emotone as a discord.py extension: `await bot.load_extension("emotone.bot.discord")`."""

from emotone.bot.discord._plugin import setup

__all__ = ["setup"]
