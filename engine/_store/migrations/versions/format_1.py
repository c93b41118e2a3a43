"""The first format."""

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "users",
        sa.Column("owner", sa.String, primary_key=True),
        sa.Column("keep_history", sa.Boolean, nullable=False),
    )
    op.create_table(
        "conversations",
        sa.Column("id", sa.Integer, primary_key=True),
        *(sa.Column(name, sa.String, nullable=False) for name in ("owner", "platform", "server", "channel", "thread")),
        sa.Column("choice", sa.LargeBinary),
        sa.Column("concern", sa.LargeBinary),
        sa.Column("used_at", sa.Double, nullable=False),
        sa.UniqueConstraint("owner", "server", "channel", "thread", name="one_per_place"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "exchanges",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column(
            "conversation",
            sa.Integer,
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
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("platform", sa.String, nullable=False),
        sa.Column("event", sa.String, nullable=False),
        sa.Column("at", sa.Double, nullable=False),
        sa.Column("owner", sa.String),
        sa.Column("payload", sa.LargeBinary),
        sa.UniqueConstraint("platform", "event", name="one_per_event"),
    )
    op.create_table(
        "notes",
        sa.Column("name", sa.String, primary_key=True),
        sa.Column("value", sa.LargeBinary, nullable=False),
    )
