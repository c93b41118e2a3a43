"""Looks at a home's database from outside."""

import sqlite3
from contextlib import closing

from emotone.engine._store import DATABASE_NAME


def query(home, sql):
    with closing(sqlite3.connect(home / DATABASE_NAME)) as connection, connection:
        return connection.execute(sql).fetchall()


def on_disk(home):
    return b"".join(path.read_bytes() for path in home.glob(f"{DATABASE_NAME}*"))
