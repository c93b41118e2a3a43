"""Brings a database to the present format, once the key is known to fit."""

from pathlib import Path

from sqlalchemy import Connection, insert, inspect, select, text

from emotone.engine._errors import StoreError
from emotone.engine._store.cipher import WRONG_KEY, Cipher
from emotone.engine._store.tables import SEALED, named_values

FORMAT = 3
"""The newest migration's revision."""

_OLDEST_FORMAT = 2
_KEY_CHECK = "key check"
_KEY_SAMPLES = 5


def is_blank(connection: Connection) -> bool:
    return not inspect(connection).has_table("alembic_version")


def prepare(connection: Connection, cipher: Cipher) -> None:
    if is_blank(connection):
        _migrate(connection)
        connection.execute(insert(named_values).values(name=_KEY_CHECK, value=cipher.seal(_KEY_CHECK)))
    elif stored_format(connection, cipher) < FORMAT:
        _migrate(connection)


def stored_format(connection: Connection, cipher: Cipher) -> int:
    """Raises StoreError if it is too new or too old, or the key does not fit."""
    found = int(connection.execute(text("SELECT version_num FROM alembic_version")).scalar_one())
    if found > FORMAT:
        raise StoreError(f"The database has format {found}, and this Emotone reads up to {FORMAT}. Upgrade Emotone.")
    if found < _OLDEST_FORMAT:
        raise StoreError(
            f"The database has format {found}, from before the first release. "
            "Start Emotone 0.1.0 on it once, which upgrades it, or move it away to begin a new one."
        )
    if not _key_fits(connection, cipher):
        raise StoreError(WRONG_KEY)
    return found


def _key_fits(connection: Connection, cipher: Cipher) -> bool:
    """The key fits if it decrypts any sampled value, so that one damaged row does not lock the owner out."""
    tables = inspect(connection).get_table_names()  # An older format lacks some.
    columns = (column for column in SEALED if column.table.name in tables)
    samples = (select(column).where(column.is_not(None)).limit(_KEY_SAMPLES) for column in columns)
    return any(cipher.fits(sealed) for sample in samples for sealed in connection.scalars(sample).all())


def _migrate(connection: Connection) -> None:
    # Alembic is slow to import, and most starts do not need it.
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
    command.upgrade(config, "head")
