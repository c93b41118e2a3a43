"""Adds the notes that users ask to have kept."""

import sqlalchemy as sa
from alembic import op

revision = "3"
down_revision = "2"

_Id = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def upgrade() -> None:
    op.create_table(
        "kept_notes",
        sa.Column("id", _Id, primary_key=True),
        sa.Column(
            "conversation", _Id, sa.ForeignKey("conversations.id", ondelete="CASCADE"), nullable=False, index=True
        ),
        sa.Column("number", sa.Integer, nullable=False),
        sa.Column("at", sa.Double, nullable=False),
        sa.Column("text", sa.LargeBinary, nullable=False),
        sqlite_autoincrement=True,
    )
