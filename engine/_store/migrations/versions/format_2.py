"""The schema of the first release. Format 1 was never released."""

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = None

_Id = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def upgrade() -> None:
    op.create_table(
        "users",
        sa.Column("owner", sa.String, primary_key=True),
        sa.Column("keep_history", sa.Boolean, nullable=False),
    )
    op.create_table(
        "conversations",
        sa.Column("id", _Id, primary_key=True),
        *(sa.Column(name, sa.String, nullable=False) for name in ("owner", "platform", "server", "channel", "thread")),
        sa.Column("choice", sa.LargeBinary),
        sa.Column("concern", sa.LargeBinary),
        sa.Column("used_at", sa.Double, nullable=False),
        sa.UniqueConstraint("owner", "server", "channel", "thread", name="one_per_place"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "exchanges",
        sa.Column("id", _Id, primary_key=True),
        sa.Column(
            "conversation",
            _Id,
            sa.ForeignKey("conversations.id", ondelete="CASCADE"),
            nullable=False,
            index=True,
        ),
        sa.Column("at", sa.Double, nullable=False, index=True),
        sa.Column("words", sa.LargeBinary),
        sa.Column("reading", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "places",
        *(sa.Column(name, sa.String, primary_key=True) for name in ("platform", "server", "channel", "thread")),
        sa.Column("settings", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "inbox",
        sa.Column("id", _Id, primary_key=True),
        sa.Column("platform", sa.String, nullable=False),
        sa.Column("event", sa.String, nullable=False),
        sa.Column("at", sa.Double, nullable=False),
        sa.Column("owner", sa.String),
        sa.Column("payload", sa.LargeBinary),
        sa.Column("gateway", sa.Integer),
        sa.UniqueConstraint("platform", "event", name="one_per_event"),
    )
    waiting = sa.text("owner IS NOT NULL")
    op.create_index("waiting", "inbox", ["owner"], sqlite_where=waiting, postgresql_where=waiting)
    op.create_table(
        "notes",
        sa.Column("name", sa.String, primary_key=True),
        sa.Column("value", sa.LargeBinary, nullable=False),
    )
