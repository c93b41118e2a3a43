"""The schema. A change here needs a migration and a new FORMAT. Every binary column is encrypted."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    String,
    Table,
    UniqueConstraint,
)

from emotone.engine._conversation import Conversation

metadata = MetaData()

_Id = BigInteger().with_variant(Integer, "sqlite")
"""SQLite counts up only an INTEGER, which has 64 bits there."""

users = Table(
    "users",
    metadata,
    Column("owner", String, primary_key=True),
    Column("keep_history", Boolean, nullable=False),
)

conversations = Table(
    "conversations",
    metadata,
    Column("id", _Id, primary_key=True),
    Column("owner", String, nullable=False),
    Column("platform", String, nullable=False),
    Column("server", String, nullable=False),
    Column("channel", String, nullable=False),
    Column("thread", String, nullable=False),
    Column("choice", LargeBinary),
    Column("concern", LargeBinary),
    Column("used_at", Double, nullable=False),
    UniqueConstraint("owner", "server", "channel", "thread", name="one_per_place"),
    sqlite_autoincrement=True,
)

exchanges = Table(
    "exchanges",
    metadata,
    Column("id", _Id, primary_key=True),
    Column("conversation", ForeignKey("conversations.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("at", Double, nullable=False, index=True),
    Column("words", LargeBinary),
    Column("reading", LargeBinary, nullable=False),
)

kept_notes = Table(
    "kept_notes",
    metadata,
    Column("id", _Id, primary_key=True),
    Column("conversation", ForeignKey("conversations.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("number", Integer, nullable=False),
    Column("at", Double, nullable=False),
    Column("text", LargeBinary, nullable=False),
    sqlite_autoincrement=True,
)

places = Table(
    "places",
    metadata,
    Column("platform", String, primary_key=True),
    Column("server", String, primary_key=True),
    Column("channel", String, primary_key=True),
    Column("thread", String, primary_key=True),
    Column("settings", LargeBinary, nullable=False),
)

inbox = Table(
    "inbox",
    metadata,
    Column("id", _Id, primary_key=True),
    Column("platform", String, nullable=False),
    Column("event", String, nullable=False),
    Column("at", Double, nullable=False),
    Column("owner", String),
    Column("payload", LargeBinary),
    Column("gateway", Integer),
    UniqueConstraint("platform", "event", name="one_per_event"),
)
WAITING = inbox.c.owner.is_not(None)
FINISHED = {"owner": None, "payload": None, "gateway": None}
Index("waiting", inbox.c.owner, sqlite_where=WAITING, postgresql_where=WAITING)

named_values = Table(
    "notes",  # Its name in the database. The notes that users ask for are in kept_notes.
    metadata,
    Column("name", String, primary_key=True),
    Column("value", LargeBinary, nullable=False),
)


SEALED = [column for table in metadata.sorted_tables for column in table.c if isinstance(column.type, LargeBinary)]


def place_columns(conversation: Conversation) -> dict[str, str]:
    """An absent part is empty rather than NULL, which a unique constraint would not compare."""
    return {
        "platform": conversation.platform,
        "server": conversation.server or "",
        "channel": conversation.channel or "",
        "thread": conversation.thread or "",
    }
