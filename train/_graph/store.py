"""The graph on disk: ConceptNet once it is imported, the grown triples, and which sentences have been read."""

import sqlite3
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from emotone.engine._errors import StoreError
from emotone.train._graph.conceptnet import Triple

GRAPH_FILE = "graph.db"

_FORMAT = 1
_WAIT_SECONDS = 60
_SCHEMA = (
    "CREATE TABLE conceptnet (head TEXT, relation TEXT, tail TEXT, weight REAL,"
    " PRIMARY KEY (head, relation, tail)) WITHOUT ROWID",
    "CREATE INDEX conceptnet_tail ON conceptnet (tail)",
    "CREATE TABLE grown (head TEXT, relation TEXT, tail TEXT, source TEXT, confidence REAL,"
    " PRIMARY KEY (head, relation, tail, source)) WITHOUT ROWID",
    "CREATE TABLE sentences (digest BLOB PRIMARY KEY) WITHOUT ROWID",
    "CREATE TABLE downloads (day TEXT PRIMARY KEY)",
    f"PRAGMA user_version = {_FORMAT}",
)


class Finding(NamedTuple):
    triple: Triple
    source: str
    confidence: float


class GraphStore:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._execute, self._execute_many = connection.execute, connection.executemany
        self._connection = connection

    @contextmanager
    def exclusively(self) -> Iterator[None]:
        """A transaction, during which any other writer waits."""
        with self._connection:
            self._execute("BEGIN IMMEDIATE")
            yield

    def has_conceptnet(self) -> bool:
        return bool(self._execute("SELECT 1 FROM conceptnet LIMIT 1").fetchone())

    def import_conceptnet(self, weights: Mapping[Triple, float]) -> None:
        with self.exclusively():
            self._execute("DELETE FROM conceptnet")
            rows = sorted((*triple, weight) for triple, weight in weights.items())
            self._execute_many("INSERT INTO conceptnet VALUES (?, ?, ?, ?)", rows)

    def claim_todays_download(self) -> bool:
        """True once a day, so that a machine with no network is not kept waiting by every command."""
        return self._execute("INSERT OR IGNORE INTO downloads VALUES (date())").rowcount == 1

    def has_read(self, digest: bytes) -> bool:
        return bool(self._execute("SELECT 1 FROM sentences WHERE digest = ?", [digest]).fetchone())

    def add(self, digests: Collection[bytes], findings: Iterable[Finding]) -> list[Finding]:
        """Note sentences as read together with what they say. Returns what the graph did not hold before."""
        new = []
        with self.exclusively():
            self._execute_many("INSERT OR IGNORE INTO sentences VALUES (?)", ([digest] for digest in digests))
            for finding in findings:
                if not self._holds(finding.triple):
                    new.append(finding)
                self._execute(
                    "INSERT INTO grown VALUES (?, ?, ?, ?, ?)"
                    " ON CONFLICT DO UPDATE SET confidence = max(confidence, excluded.confidence)",
                    [*finding.triple, finding.source, finding.confidence],
                )
        return new

    def grown(self, holding: str = "") -> list[Finding]:
        """The surest first: all, or those with an end that holds these whole words."""
        rows = self._execute(
            "SELECT * FROM grown WHERE :words = '  '"
            " OR instr(' ' || head || ' ', :words) OR instr(' ' || tail || ' ', :words)"
            " ORDER BY confidence DESC, head, relation, tail, source",
            {"words": f" {holding} "},
        )
        return [Finding(Triple(*triple), source, confidence) for *triple, source, confidence in rows]

    def conceptnet(self, end: str) -> list[Triple]:
        """The weightiest first."""
        query = (
            "SELECT head, relation, tail FROM conceptnet WHERE head = :end OR tail = :end ORDER BY weight DESC, 1, 3"
        )
        return [Triple(*row) for row in self._execute(query, {"end": end})]

    def _holds(self, triple: Triple) -> bool:
        return any(
            self._execute(f"SELECT 1 FROM {table} WHERE (head, relation, tail) = (?, ?, ?)", triple).fetchone()
            for table in ("conceptnet", "grown")
        )


@contextmanager
def open_graph(folder: Path) -> Iterator[GraphStore]:
    path = folder / GRAPH_FILE
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise StoreError(f"Cannot create {folder}: {error.strerror}. Set EMOTONE_HOME to another folder.") from None
    try:
        with closing(sqlite3.connect(path, timeout=_WAIT_SECONDS, isolation_level=None)) as connection:
            store = GraphStore(connection)
            with store.exclusively():
                (version,) = connection.execute("PRAGMA user_version").fetchone()
                if version > _FORMAT:
                    raise StoreError(f"{path} is from a newer Emotone. Upgrade Emotone.")
                for statement in () if version else _SCHEMA:
                    connection.execute(statement)
            yield store
    except sqlite3.DatabaseError as error:
        raise StoreError(
            f"Cannot use {path}: {error}. Check its permissions and the free disk space. "
            "If it is damaged, move it away and grow the graph again."
        ) from None
