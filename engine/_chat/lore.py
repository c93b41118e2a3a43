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
from emotone.engine._memory.terms import lexicon
from emotone.engine._respond.phrases import LINK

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
_MOST_ALIKE = 12
_ALIKE = 0.6
"""The cosine from which two words are of like meaning."""
_LEAST_MATCH = 0.65
_NEARLY_AS_GOOD = 0.7
_WAIT_SECONDS = 2
_ASKS = re.compile(
    r"\?|\b(?:tell me|explain|remind me|wondering|any idea)\b"
    r"|^\W*(?:\w+,? )?(?:wh(?:at|ere|en|o|ich|y)s?|hows?|is|are|am|can|could|may|do|does|did|will|should|any)\b",
    re.IGNORECASE,
)
_REFERS_BACK = re.compile(r"\b(?:it|its|that|they|them|he|she)\b", re.IGNORECASE)
_IN_REACH = "sources.id = passages.source AND sources.server IN ('', :server)"
_HITS = f"""SELECT passages.id FROM search CROSS JOIN passages CROSS JOIN sources
    WHERE search MATCH :words AND passages.id = search.rowid AND {_IN_REACH}
    ORDER BY search.rowid DESC LIMIT {_MOST_HITS}"""
_NEIGHBOURS = f"""SELECT DISTINCT iif(head IN (:word, :singular), tail, head) FROM triples, passages, sources
    WHERE (head IN (:word, :singular) OR tail IN (:word, :singular)) AND passages.id = passage AND {_IN_REACH}
    ORDER BY confidence DESC LIMIT {_MOST_NEIGHBOURS}"""
_PASSAGE = "SELECT heading, text, name FROM passages JOIN sources ON sources.id = source WHERE passages.id = ?"


class Excerpt(NamedTuple):
    text: str
    source: str
    """As a user may see it: a file's name without its folder, or a feed's host without a path that may be secret."""


def links_in(excerpts: Sequence[Excerpt]) -> frozenset[str]:
    return frozenset(link for excerpt in excerpts for link in LINK.findall(excerpt.text))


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
    asks, best = bool(_ASKS.search(message)), []
    if asks and len(lexicon().terms(message)) <= 2 and _REFERS_BACK.search(message):  # As in "when does it start?".
        best = _rank(graph, f"{previous} {message}", server, asks=True)
    best = best or _rank(graph, message, server, asks=asks)
    return _excerpts([row for passage in best for row in graph.execute(_PASSAGE, [passage])])


def _rank(graph: sqlite3.Connection, message: str, server: str, *, asks: bool) -> list[int]:
    """The best passages' ids. A word counts for more the rarer it is, in English and in the passages."""
    words = list(lexicon().spelt_terms(message).items())[-_MOST_WORDS:]  # In a long message, people ask last.
    matched: dict[int, float] = defaultdict(float)
    scores: dict[int, float] = defaultdict(float)
    for term, word in words:
        worths = _matches(graph, term, word, server)
        weight = lexicon().rarity(term) / math.log(2 + sum(worths.values()))
        for passage, worth in worths.items():
            matched[passage] += worth
            scores[passage] += worth * weight
    # Small talk shares a word with some sentence all the time, so what is no question must share more.
    enough = min(2, max(_LEAST_MATCH, len(words) / 4)) if asks else max(2, len(words) * 2 / 3)
    bearing = sorted((one for one in scores if matched[one] >= enough), key=lambda one: (-scores[one], -one))
    return [one for one in bearing[:_MOST_SENTENCES] if scores[one] >= _NEARLY_AS_GOOD * scores[bearing[0]]]


def _matches(graph: sqlite3.Connection, term: int, word: str, server: str) -> dict[int, float]:
    """How well each passage matches: 1 if it holds the word, and less for a neighbour or a word of like meaning."""
    about = {"word": word, "singular": word.removesuffix("s"), "server": server}
    phrases = [(_NEIGHBOURS_WORTH, row[0]) for row in graph.execute(_NEIGHBOURS, about)]
    phrases += [(cosine, like) for like, cosine in lexicon().nearest(term, _MOST_ALIKE).items() if cosine >= _ALIKE]
    return {
        row[0]: worth
        for worth, phrase in sorted([*phrases, (1, word)])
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
