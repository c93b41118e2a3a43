"""The `emotone` command."""

from emotone.bot._cli.program import app, main

__all__ = ["app", "main"]
