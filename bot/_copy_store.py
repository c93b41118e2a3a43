"""`emotone copy-store`: from the home's SQLite file to PostgreSQL."""

from emotone.bot._assembly import open_configured_store
from emotone.bot._config import Config, reveal
from emotone.bot._config_loading import ConfigError
from emotone.engine._errors import StoreError
from emotone.engine._store import DATABASE_NAME, open_store
from emotone.engine._store._copy import copy_into


async def copy_store(config: Config) -> str:
    source = config.home / DATABASE_NAME
    if not config.store.url:
        raise ConfigError("Set store.url to the PostgreSQL database to copy into.")
    if not source.exists():
        raise StoreError(f"There is no {source} to copy. Set EMOTONE_HOME to the folder that holds it.")
    async with open_store(config.home, config.key_file, reveal(config.store.key)) as sqlite:
        await sqlite.check()
    async with open_configured_store(config) as target:
        counts = await copy_into(target, source)
    rows = ", ".join(f"{count:,} in {table}" for table, count in counts.items())
    return f"Copied and verified every row: {rows}.\n/forget no longer reaches {source}: delete it once the bot works."
