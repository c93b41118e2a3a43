"""The processes that keep running: the bot, its workers, the OpenAI-compatible endpoint, and their health."""
