"""Lore: finds the sentences in the knowledge graph that bear on a message. `emotone graph grow` puts them there."""

import asyncio
import re
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path, PurePath
from typing import NamedTuple, TypeVar
from urllib.parse import urlsplit

import numpy as np

from emotone.engine._errors import logger
from emotone.engine._memory.search import Meaning, Query, Scores, best_of_each
from emotone.engine._memory.terms import spelt_terms
from emotone.engine._memory.vectors import stacked

Result = TypeVar("Result")

GRAPH_FILE = "graph.db"
GRAPH_FORMAT = 3

_MOST_CHARACTERS = 320
"""Of all the notes, unless the best alone is longer. The generator must read each of them before it can reply."""
_MOST_VECTORS = 50_000
"""The newest passages are searched by their meaning, and the rest by their words alone."""
_MOST_HITS = 2000
_MOST_NEIGHBOURS = 8
_NEIGHBOURS_WORTH = 0.5
_WAIT_SECONDS = 2
_REFERS_BACK = re.compile(r"\b(?:it|its|that|they|them|he|she)\b", re.IGNORECASE)
_IN_REACH = "sources.id = passages.source AND sources.server IN ('', :server)"
_HITS = f"""SELECT passages.id FROM search CROSS JOIN passages CROSS JOIN sources
    WHERE search MATCH :words AND passages.id = search.rowid AND {_IN_REACH}
    ORDER BY search.rowid DESC LIMIT {_MOST_HITS}"""
_VECTORS = f"""SELECT passages.id, vector FROM passages CROSS JOIN sources WHERE {_IN_REACH}
    ORDER BY passages.id DESC LIMIT {_MOST_VECTORS}"""
_NEIGHBOURS = f"""SELECT DISTINCT iif(head IN (:word, :singular), tail, head) FROM triples, passages, sources
    WHERE (head IN (:word, :singular) OR tail IN (:word, :singular)) AND passages.id = passage AND {_IN_REACH}
    ORDER BY confidence DESC LIMIT {_MOST_NEIGHBOURS}"""
_PASSAGE = "SELECT heading, text, name FROM passages JOIN sources ON sources.id = source WHERE passages.id = ?"


class Excerpt(NamedTuple):
    text: str
    source: str
    """As a user may see it: a file's name without its folder, or a feed's host without a path that may be secret."""


class Lore:
    def __init__(self, folder: Path | None, meaning: Meaning) -> None:
        """The graph is opened for each message, so that what was just grown or removed holds at once."""
        self._file = folder.absolute() / GRAPH_FILE if folder else None
        self._meaning = meaning

    async def about(self, message: str, previous: str, server: str | None) -> list[Excerpt]:
        """What everyone's sources and this server's say of a message. `previous` is the user's message before it."""
        return await self._use(lambda graph: self._look_up(graph, message, previous, server or "")) or []

    async def move(self, old: str, new: str) -> None:
        """Carry a group's sources over to its new id."""
        statement = "UPDATE OR IGNORE sources SET server = ? WHERE server = ?"
        await self._use(lambda graph: graph.execute(statement, (new, old)).rowcount)

    async def _use(self, work: Callable[[sqlite3.Connection], Result]) -> Result | None:
        """None without a graph of this format. The bot can do without lore, so a failure is only reported."""

        def run() -> Result | None:
            with closing(sqlite3.connect(str(self._file), _WAIT_SECONDS, isolation_level=None)) as graph:
                return work(graph) if graph.execute("PRAGMA user_version").fetchone() == (GRAPH_FORMAT,) else None

        try:
            return await asyncio.to_thread(run) if self._file and self._file.exists() else None
        except (sqlite3.DatabaseError, OSError):
            logger.warning("Cannot use %s. `emotone graph sources` says why.", self._file)
            return None

    def _look_up(self, graph: sqlite3.Connection, message: str, previous: str, server: str) -> list[Excerpt]:
        refers_back = len(spelt_terms(message)) <= 2 and _REFERS_BACK.search(message)  # As in "when does it start?".
        texts = [f"{previous} {message}", message] if previous and refers_back else [message]
        rank = partial(_rank, graph, self._meaning.version, server)
        best = next(filter(None, (best_of_each(map(rank, self._meaning.queries(text))) for text in texts)), [])
        return _excerpts([row for passage in best for row in graph.execute(_PASSAGE, [passage])])


def _rank(graph: sqlite3.Connection, version: bytes, server: str, query: Query) -> list[int]:
    """The best passages' ids, best first."""
    vectors: dict[int, bytes] = dict(graph.execute(_VECTORS, {"server": server}))
    matches = [_matches(graph, word, server) for word in query.words.values()]
    ids = np.array(sorted(set(vectors).union(*matches)), np.int64)

    def of_each_passage(worths: dict[int, float]) -> Scores:
        spread = np.zeros(len(ids), np.float32)
        spread[np.searchsorted(ids, [*worths])] = [*worths.values()]
        return spread

    scores = query.scores(
        stacked(version, [vectors.get(one, b"") for one in ids.tolist()]), map(of_each_passage, matches)
    )
    return [int(ids[row]) for row in query.bearing(scores)]


def _matches(graph: sqlite3.Connection, word: str, server: str) -> dict[int, float]:
    """How well each passage matches: 1 if it holds the word, and less if it holds a neighbour in the graph."""
    about = {"word": word, "singular": word.removesuffix("s"), "server": server}
    phrases = [(_NEIGHBOURS_WORTH, row[0]) for row in graph.execute(_NEIGHBOURS, about)]
    return {
        row[0]: worth
        for worth, phrase in [*phrases, (1, word)]
        for row in graph.execute(_HITS, {"words": '"{}"'.format(phrase.replace('"', " ")), "server": server})
    }


def _excerpts(rows: Sequence[tuple[str, str, str]]) -> list[Excerpt]:
    """Sentences under one heading make one note."""
    notes: dict[tuple[str, str], str] = {}
    for heading, text, source in rows:
        more = notes | {(heading, source): f"{notes.get((heading, source), heading)} {text}".strip()}
        if not notes or sum(map(len, more.values())) <= _MOST_CHARACTERS:
            notes = more
    return [Excerpt(text, _public_name(source)) for (_, source), text in notes.items()]


def _public_name(source: str) -> str:
    return (urlsplit(source).hostname or "") if "://" in source else PurePath(source).name
