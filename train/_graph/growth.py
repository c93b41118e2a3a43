"""Grows the graph from one document, a few sentences at a time, so that a run cut short loses nothing."""

import hashlib
import time
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from emotone.engine._model.knowledge import Knowledge
from emotone.train._graph.documents import Document
from emotone.train._graph.neighbourhood import printable
from emotone.train._graph.statements import statements
from emotone.train._graph.store import Finding, GraphStore
from emotone.train._graph.triples import triples_in

if TYPE_CHECKING:
    from emotone.train._graph.extractor import Extractor

_SENTENCES_A_STEP = 32


@dataclass
class Harvest:
    read: int = 0
    left: int = 0
    """Sentences that there was no time for."""
    new: list[Finding] = field(default_factory=list)


class Grower:
    def __init__(self, store: GraphStore, trained: Knowledge, extractor_run: Path, minutes: float) -> None:
        self._store, self._trained, self._extractor_run = store, trained, extractor_run
        self._deadline = time.monotonic() + 60 * minutes

    @property
    def out_of_time(self) -> bool:
        return time.monotonic() > self._deadline

    def grow(self, document: Document) -> Harvest:
        sentences = {_digest(words): words for words in statements(document.text, self._trained)}
        unread = [digest for digest in sentences if not self._store.has_read(digest)]
        harvest = Harvest(left=len(unread))
        # At least one step, so that running again always gets further.
        while harvest.left and not (harvest.read and self.out_of_time):
            digests = unread[harvest.read : harvest.read + _SENTENCES_A_STEP]
            found = triples_in([sentences[digest] for digest in digests], self._extractor, self._trained)
            findings = [Finding(triple, printable(document.source), confidence) for triple, confidence in found]
            harvest.new += self._store.add(digests, findings)
            harvest.read += len(digests)
            harvest.left -= len(digests)
        return harvest

    @cached_property
    def _extractor(self) -> "Extractor":
        """Loaded late, since polling a feed that has nothing new needs no PyTorch."""
        from emotone.train._graph.extractor import Extractor

        return Extractor.restore(self._extractor_run)


def _digest(words: list[str]) -> bytes:
    return hashlib.blake2b(" ".join(words).encode(errors="replace"), digest_size=12).digest()
