"""Emotone on Telegram. `register` adds it to a python-telegram-bot application of your own."""

from emotone.bot.telegram._plugin import Plugin, register

__all__ = ["Plugin", "register"]
