"""The processes that keep running: the bot, its workers, and their health."""
