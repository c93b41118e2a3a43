"""Copies a SQLite store into an empty PostgreSQL one, in one transaction that ends by checking every row."""

from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, NullPool, Row, String, Table, create_engine, delete, func, insert, select

from emotone.engine._errors import StoreError
from emotone.engine._store.database import HOUSEKEEPING, Database
from emotone.engine._store.tables import metadata, named_values

_BATCH = 1000
_DIFFERS = "differs from its original, so nothing was copied. Stop all that uses either database, and copy again."


async def copy_into(target: Database, source: Path) -> dict[str, int]:
    """Both must have the present format and one key. Returns the number of rows in each table."""

    def copy(postgres: Connection) -> dict[str, int]:
        if any(postgres.execute(select(table).limit(1)).first() for table in _tables_of_data()):
            raise StoreError("The database in store.url is in use already. Name an empty one. Nothing was changed.")
        postgres.execute(delete(named_values))
        with create_engine(URL.create("sqlite", database=str(source)), poolclass=NullPool).connect() as sqlite:
            sqlite.exec_driver_sql("BEGIN")  # One snapshot for all tables.
            for table in metadata.sorted_tables:
                _copy_table(table, sqlite, postgres)
            return {table.name: _verify(table, sqlite, postgres) for table in metadata.sorted_tables}

    return await target.transact(copy, HOUSEKEEPING)


def _tables_of_data() -> list[Table]:
    """A store that was only opened, as by `emotone doctor`, has named values and nothing else."""
    return [table for table in metadata.sorted_tables if table is not named_values]


def _copy_table(table: Table, sqlite: Connection, postgres: Connection) -> None:
    for rows in sqlite.execute(select(table)).mappings().partitions(_BATCH):
        postgres.execute(insert(table), [dict(row) for row in rows])
    if "id" in table.c:
        postgres.execute(select(func.setval(func.pg_get_serial_sequence(table.name, "id"), func.max(table.c.id))))


def _verify(table: Table, sqlite: Connection, postgres: Connection) -> int:
    """Each row must equal its original."""
    count = 0
    for original, copied in zip_longest(_in_order(table, sqlite, "BINARY"), _in_order(table, postgres, "C")):
        count += 1
        if original != copied:
            raise StoreError(f"Row {count} of {table.name} {_DIFFERS}")
    return count


def _in_order(table: Table, connection: Connection, bytewise: str) -> Iterator[Row[Any]]:
    key = [column.collate(bytewise) if isinstance(column.type, String) else column for column in table.primary_key]
    return iter(connection.execute(select(table).order_by(*key).execution_options(yield_per=_BATCH)))
