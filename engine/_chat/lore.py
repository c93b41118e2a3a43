"""Lore: finds the sentences in the knowledge graph that bear on a message. `emotone graph grow` puts them there."""

import asyncio
import math
import re
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path, PurePath
from typing import NamedTuple, TypeVar
from urllib.parse import urlsplit

from emotone.engine._errors import logger

Result = TypeVar("Result")

GRAPH_FILE = "graph.db"
GRAPH_FORMAT = 2

_MOST_SENTENCES = 3
_MOST_CHARACTERS = 320
"""Of all the notes, unless the best alone is longer. The generator must read each of them before it can reply."""
_MOST_WORDS = 24
_MOST_HITS = 2000
_MOST_NEIGHBOURS = 8
_NEIGHBOURS_WORTH = 0.5
_NEARLY_AS_GOOD = 0.7
_WAIT_SECONDS = 2
_WORD = re.compile(r"[^\W_]+")
_ASKS = re.compile(
    r"\?|\b(?:tell me|explain|remind me|wondering|any idea)\b"
    r"|^\W*(?:\w+,? )?(?:wh(?:at|ere|en|o|ich|y)s?|hows?|is|are|am|can|could|may|do|does|did|will|should|any)\b",
    re.IGNORECASE,
)
_REFERS_BACK = re.compile(r"\b(?:it|its|that|they|them|he|she)\b", re.IGNORECASE)
_EMPTY_WORDS = frozenset(
    _WORD.findall(
        """a about again all also am an and any anyone anything are aren as at be because been being but by can cant
        could d did didn do does doesn doing don dont even ever explain for from get go going got had has have he hello
        her here hey hi him his how hows i idea if im in into is isn it its just know like ll lol m many may me mean
        might more much must my need no not now of oh ok okay on one or our out please pls r re really s she should so
        some someone something t tell than thank thanks that the their them then there these they thing think this
        those to too u up us ve very want was we were what whats when whens where wheres which who whos why will with
        won wondering would yeah yes you your"""
    )
)
_IN_REACH = "sources.id = passages.source AND sources.server IN ('', :server)"
_HITS = f"""SELECT passages.id FROM search CROSS JOIN passages CROSS JOIN sources
    WHERE search MATCH :words AND passages.id = search.rowid AND {_IN_REACH}
    ORDER BY search.rowid DESC LIMIT {_MOST_HITS}"""
_NEIGHBOURS = f"""SELECT iif(head IN (:word, :singular), tail, head), confidence FROM triples, passages, sources
    WHERE (head IN (:word, :singular) OR tail IN (:word, :singular)) AND passages.id = passage AND {_IN_REACH}
    UNION SELECT tail, weight / 100 FROM conceptnet WHERE head IN (:word, :singular) AND relation = 'IsA'
    ORDER BY 2 DESC, 1 LIMIT {_MOST_NEIGHBOURS}"""
_PASSAGE = "SELECT heading, text, name FROM passages JOIN sources ON sources.id = source WHERE passages.id = ?"


class Excerpt(NamedTuple):
    text: str
    source: str
    """As a user may see it: a file's name without its folder, or a feed's host without a path that may be secret."""


class Lore:
    def __init__(self, folder: Path | None) -> None:
        """The graph is opened for each message, so that what was just grown or removed holds at once."""
        self._file = folder.absolute() / GRAPH_FILE if folder else None

    async def about(self, message: str, previous: str, server: str | None) -> list[Excerpt]:
        """What everyone's sources and this server's say of a message. `previous` is the user's message before it."""
        return await self._use(lambda graph: _look_up(graph, message, previous, server or "")) or []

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


def _look_up(graph: sqlite3.Connection, message: str, previous: str, server: str) -> list[Excerpt]:
    words, asks = _telling_words(message), bool(_ASKS.search(message))
    best = []
    if asks and len(words) <= 2 and _REFERS_BACK.search(message):  # As in "and when does it start?".
        best = _rank(graph, _telling_words(f"{previous} {message}"), server, asks=True)
    best = best or _rank(graph, words, server, asks=asks)
    return _excerpts([row for passage in best for row in graph.execute(_PASSAGE, [passage])])


def _telling_words(text: str) -> list[str]:
    """Of a long message, the last ones, as that is where people ask."""
    return list(dict.fromkeys(word for word in _WORD.findall(text.lower()) if word not in _EMPTY_WORDS))[-_MOST_WORDS:]


def _rank(graph: sqlite3.Connection, words: Sequence[str], server: str, *, asks: bool) -> list[int]:
    """The best passages' ids. A word counts for more the fewer passages hold it, and a neighbour of it for half."""

    def holding(phrases: Sequence[str]) -> set[int]:
        query = " OR ".join(f'"{" ".join(_WORD.findall(phrase))}"' for phrase in phrases)
        return {row[0] for row in graph.execute(_HITS, {"words": query, "server": server})} if phrases else set()

    matched: dict[int, float] = defaultdict(float)
    scores: dict[int, float] = defaultdict(float)
    for word in words:
        about = {"word": word, "singular": word.removesuffix("s"), "server": server}
        direct = holding([word])
        near = holding([row[0] for row in graph.execute(_NEIGHBOURS, about)]) - direct
        for passages, worth, count in ((direct, 1, len(direct)), (near, _NEIGHBOURS_WORTH, len(direct | near))):
            for passage in passages:
                matched[passage] += worth
                scores[passage] += worth / math.log(2 + count)
    # Small talk shares a word with some sentence all the time, so what is no question must share more.
    enough = min(2, len(words) / 4) if asks else max(2, len(words) / 2)
    bearing = sorted((one for one in scores if matched[one] >= enough), key=lambda one: (-scores[one], -one))
    return [one for one in bearing[:_MOST_SENTENCES] if scores[one] >= _NEARLY_AS_GOOD * scores[bearing[0]]]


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
