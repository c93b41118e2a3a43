"""The chat commands, declared once for Discord, Telegram and the terminal."""

from emotone.bot._commands.declaration import Command, Option
from emotone.bot._commands.parsing import split_command
from emotone.bot._commands.table import COMMANDS, ON_A_REPLY, VOCABULARY, unknown_command

__all__ = ["COMMANDS", "ON_A_REPLY", "VOCABULARY", "Command", "Option", "split_command", "unknown_command"]
