"""Lets several gateways share the inbox, and gives PostgreSQL ids as wide as SQLite's."""

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"


def upgrade() -> None:
    op.add_column("inbox", sa.Column("gateway", sa.Integer))
    waiting = sa.text("owner IS NOT NULL")
    op.create_index("waiting", "inbox", ["owner"], sqlite_where=waiting, postgresql_where=waiting)
    if op.get_bind().dialect.name == "postgresql":
        op.alter_column("exchanges", "conversation", type_=sa.BigInteger)
        for table in ("conversations", "exchanges", "inbox"):
            op.alter_column(table, "id", type_=sa.BigInteger)
            op.execute(f"ALTER SEQUENCE {table}_id_seq AS bigint")
