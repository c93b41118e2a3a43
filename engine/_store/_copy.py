"""Copies a SQLite store into an empty PostgreSQL one, in one transaction that ends by checking every row."""

from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, NullPool, Row, String, Table, create_engine, delete, func, insert, select

from emotone.engine._errors import StoreError
from emotone.engine._store._cipher import Cipher
from emotone.engine._store._database import HOUSEKEEPING
from emotone.engine._store._store import Store
from emotone.engine._store._tables import metadata, notes

_BATCH = 1000
_DIFFERS = "differs from its original, so nothing was copied. Stop all that uses either database, and copy again."
_DAMAGED = "is damaged in the SQLite file, so nothing was copied. Restore a backup, or delete that row, and copy again."


async def copy_into(target: Store, source: Path) -> dict[str, int]:
    """Both must have the present format and one key. Returns the number of rows in each table."""
    cipher = target.notes._cipher

    def copy(postgres: Connection) -> dict[str, int]:
        if any(postgres.execute(select(table).limit(1)).first() for table in _tables_of_data()):
            raise StoreError("The database in store.url is in use already. Name an empty one. Nothing was changed.")
        postgres.execute(delete(notes))
        with create_engine(URL.create("sqlite", database=str(source)), poolclass=NullPool).connect() as sqlite:
            sqlite.exec_driver_sql("BEGIN")  # One snapshot for all tables.
            for table in metadata.sorted_tables:
                _copy_table(table, sqlite, postgres)
            return {table.name: _verify(table, sqlite, postgres, cipher) for table in metadata.sorted_tables}

    return await target.notes._database.transact(copy, HOUSEKEEPING)


def _tables_of_data() -> list[Table]:
    """A store that was only opened, as by `emotone doctor`, has notes and nothing else."""
    return [table for table in metadata.sorted_tables if table is not notes]


def _copy_table(table: Table, sqlite: Connection, postgres: Connection) -> None:
    for rows in sqlite.execute(select(table)).mappings().partitions(_BATCH):
        postgres.execute(insert(table), [dict(row) for row in rows])
    if "id" in table.c:
        postgres.execute(select(func.setval(func.pg_get_serial_sequence(table.name, "id"), func.max(table.c.id))))


def _verify(table: Table, sqlite: Connection, postgres: Connection, cipher: Cipher) -> int:
    """Each row must equal its original, and each encrypted value must open."""
    count = 0
    for original, copied in zip_longest(_in_order(table, sqlite, "BINARY"), _in_order(table, postgres, "C")):
        count += 1
        if original != copied or not all(cipher.fits(value) for value in copied if isinstance(value, bytes)):
            problem = _DIFFERS if original != copied else _DAMAGED
            raise StoreError(f"Row {count} of {table.name} {problem}")
    return count


def _in_order(table: Table, connection: Connection, bytewise: str) -> Iterator[Row[Any]]:
    key = [column.collate(bytewise) if isinstance(column.type, String) else column for column in table.primary_key]
    return iter(connection.execute(select(table).order_by(*key).execution_options(yield_per=_BATCH)))
