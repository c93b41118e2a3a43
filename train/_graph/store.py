"""The graph on disk: ConceptNet once it is imported, each source's passages, and the triples that they state."""

import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from emotone.engine._chat.lore import GRAPH_FILE, GRAPH_FORMAT
from emotone.engine._errors import StoreError
from emotone.train._graph.conceptnet import Triple
from emotone.train._graph.passages import Passage

_WAIT_SECONDS = 60
_FORMAT_1 = (
    "CREATE TABLE conceptnet (head TEXT, relation TEXT, tail TEXT, weight REAL,"
    " PRIMARY KEY (head, relation, tail)) WITHOUT ROWID",
    "CREATE INDEX conceptnet_tail ON conceptnet (tail)",
    "CREATE TABLE grown (head TEXT, relation TEXT, tail TEXT, source TEXT, confidence REAL,"
    " PRIMARY KEY (head, relation, tail, source)) WITHOUT ROWID",
    "CREATE TABLE sentences (digest BLOB PRIMARY KEY) WITHOUT ROWID",
    "CREATE TABLE downloads (day TEXT PRIMARY KEY)",
)
_FORMAT_2 = (
    "CREATE TABLE sources (id INTEGER PRIMARY KEY, name TEXT, server TEXT, read_on TEXT, UNIQUE (name, server))",
    "CREATE TABLE passages (id INTEGER PRIMARY KEY AUTOINCREMENT, source INTEGER REFERENCES sources ON DELETE CASCADE,"
    " heading TEXT, text TEXT, extracted INTEGER DEFAULT 0)",
    "CREATE INDEX passages_source ON passages (source)",
    "CREATE TABLE triples (passage INTEGER REFERENCES passages ON DELETE CASCADE, head TEXT, relation TEXT, tail TEXT,"
    " confidence REAL, PRIMARY KEY (passage, head, relation, tail)) WITHOUT ROWID",
    "CREATE INDEX triples_head ON triples (head, relation, tail)",
    "CREATE INDEX triples_tail ON triples (tail)",
    "CREATE VIRTUAL TABLE search USING fts5(heading, text, content=passages, content_rowid=id, tokenize=porter)",
    "CREATE TRIGGER passage_added AFTER INSERT ON passages BEGIN"
    " INSERT INTO search (rowid, heading, text) VALUES (new.id, new.heading, new.text); END",
    "CREATE TRIGGER passage_removed AFTER DELETE ON passages BEGIN"
    " INSERT INTO search (search, rowid, heading, text) VALUES ('delete', old.id, old.heading, old.text); END",
    # Format 1 kept no sentences, so each source's triples go under one blank passage.
    "INSERT INTO sources (name, server) SELECT DISTINCT source, '' FROM grown",
    "INSERT INTO passages SELECT id, id, '', '', 1 FROM sources",
    "INSERT INTO triples SELECT id, head, relation, tail, confidence FROM grown JOIN sources ON name = source",
    "DROP TABLE grown",
    "DROP TABLE sentences",
)
_FORMAT_3 = ("ALTER TABLE passages DROP COLUMN extracted", "ALTER TABLE passages ADD COLUMN vector BLOB DEFAULT x''")
_UPGRADES = (_FORMAT_1, _FORMAT_2, _FORMAT_3)


class Source(NamedTuple):
    name: str
    server: str
    """Empty if it is for everyone."""
    read_on: str | None
    sentences: int
    triples: int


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

    def keep(self, name: str, server: str, passages: Sequence[Passage], *, is_feed: bool = False) -> int:
        """Make these the source's passages, and return its id.

        A feed shows only its latest entries, so an older one stays unless its title has come again.
        """
        wanted, headings = set(passages), {passage.heading for passage in passages} - {""}
        with self.exclusively():
            (source,) = self._execute(
                "INSERT INTO sources (name, server, read_on) VALUES (?, ?, date())"
                " ON CONFLICT DO UPDATE SET read_on = date() RETURNING id",
                [name, server],
            ).fetchone()
            rows = self._execute("SELECT id, heading, text FROM passages WHERE source = ?", [source])
            held = {row: Passage(heading, text) for row, heading, text in rows}
            outdated = (
                row for row, old in held.items() if old not in wanted and (not is_feed or old.heading in headings)
            )
            self._execute_many("DELETE FROM passages WHERE id = ?", ([row] for row in outdated))
            # The higher id wins a tie in a search: the newer passage, and of one text's, the earlier.
            known = set(held.values())
            new = ((source, *passage) for passage in reversed(passages) if passage not in known)
            self._execute_many("INSERT INTO passages (source, heading, text) VALUES (?, ?, ?)", new)
        return int(source)

    def unread(self, source: int, version: bytes) -> dict[int, Passage]:
        """A source's passages that lack their triples, or a vector from this version of the finder, by id."""
        query = "SELECT id, heading, text FROM passages WHERE source = ? AND instr(vector, ?) != 1 ORDER BY id DESC"
        return {row: Passage(heading, text) for row, heading, text in self._execute(query, [source, version]) if text}

    def add(self, findings: Mapping[int, Iterable[Finding]], vectors: Mapping[int, bytes]) -> list[Finding]:
        """Note what each passage states, and its vector. Returns what the graph did not hold before."""
        new = []
        with self.exclusively():
            for passage, stated in findings.items():
                if not self._execute(
                    "UPDATE passages SET vector = ? WHERE id = ?", [vectors[passage], passage]
                ).rowcount:
                    continue  # Another run has removed it.
                for finding in stated:
                    if not self._holds(finding.triple):
                        new.append(finding)
                    row = [passage, *finding.triple, finding.confidence]
                    self._execute("INSERT OR IGNORE INTO triples VALUES (?, ?, ?, ?, ?)", row)
        return new

    def sources(self) -> list[Source]:
        rows = self._execute(
            "SELECT name, server, read_on, (SELECT count(*) FROM passages WHERE source = sources.id AND text != ''),"
            " (SELECT count(*) FROM passages JOIN triples ON passage = passages.id WHERE source = sources.id)"
            " FROM sources ORDER BY server, name"
        )
        return [Source(*row) for row in rows]

    def remove(self, source: Source) -> None:
        self._execute("DELETE FROM sources WHERE (name, server) = (?, ?)", [source.name, source.server])

    def grown(self, holding: str = "", *, shared_only: bool = False) -> list[Finding]:
        """The surest first: all, or those with an end that holds these whole words."""
        rows = self._execute(
            "SELECT head, relation, tail, name, max(confidence) FROM triples"
            " JOIN passages ON passages.id = passage JOIN sources ON sources.id = source"
            " WHERE (server = '' OR NOT :shared_only)"
            " AND (:words = '  ' OR instr(' ' || head || ' ', :words) OR instr(' ' || tail || ' ', :words))"
            " GROUP BY 1, 2, 3, 4 ORDER BY 5 DESC, 1, 2, 3, 4",
            {"words": f" {holding} ", "shared_only": shared_only},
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
            for table in ("conceptnet", "triples")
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
            connection.execute("PRAGMA foreign_keys = ON")
            store = GraphStore(connection)
            with store.exclusively():
                (version,) = connection.execute("PRAGMA user_version").fetchone()
                if version > GRAPH_FORMAT:
                    raise StoreError(f"{path} is from a newer Emotone. Upgrade Emotone.")
                for number, upgrade in enumerate(_UPGRADES[version:], version + 1):
                    for statement in (*upgrade, f"PRAGMA user_version = {number}"):
                        connection.execute(statement)
            yield store
    except sqlite3.DatabaseError as error:
        raise StoreError(
            f"Cannot use {path}: {error}. Check its permissions and the free disk space. "
            "If it is damaged, move it away and grow the graph again."
        ) from None
