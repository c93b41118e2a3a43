"""What people touch: the commands, Discord, Telegram, the terminal and the command line."""

from typing import TYPE_CHECKING

__all__ = ["open_engine"]

if TYPE_CHECKING:
    from emotone.bot._app import open_engine
else:

    def __getattr__(name):
        # The command line imports this package too, and should start at once.
        if name == "open_engine":
            from emotone.bot._app import open_engine

            return open_engine
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
