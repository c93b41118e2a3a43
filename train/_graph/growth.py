"""Grows the graph from one document. Its passages are kept at once, and then read a few at a time."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from itertools import islice

from emotone.engine._model.finder import Finder
from emotone.engine._model.knowledge import Knowledge
from emotone.train._graph.documents import Document, is_address
from emotone.train._graph.neighbourhood import printable
from emotone.train._graph.passages import passages
from emotone.train._graph.statements import statements
from emotone.train._graph.store import Finding, GraphStore
from emotone.train._graph.triples import OnnxExtractor, triples_in

_SENTENCES_A_STEP = 32


@dataclass
class Harvest:
    read: int = 0
    new: list[Finding] = field(default_factory=list)


class Grower:
    def __init__(
        self,
        store: GraphStore,
        trained: Knowledge,
        finder: Finder,
        open_extractor: Callable[[], OnnxExtractor],
        minutes: float,
    ) -> None:
        self._store, self._trained, self._finder = store, trained, finder
        self._extractor = cache(open_extractor)  # Opened late: a feed that has nothing new does not need it.
        self._deadline = time.monotonic() + 60 * minutes

    @property
    def out_of_time(self) -> bool:
        return time.monotonic() > self._deadline

    def grow(self, document: Document, server: str) -> Harvest:
        source, harvest = printable(document.source), Harvest()
        kept = self._store.keep(source, server, passages(document.text), is_feed=is_address(source))
        unread = iter(self._store.unread(kept, self._finder.version).items())
        # At least one step, so that running again always gets further.
        while not (harvest.read and self.out_of_time) and (step := dict(islice(unread, _SENTENCES_A_STEP))):
            stated = [
                (row, words)
                for row, passage in step.items()
                for words in statements("\n\n".join(passage), self._trained)
            ]
            findings: dict[int, list[Finding]] = {row: [] for row in step}
            found = triples_in([words for _, words in stated], self._extractor(), self._trained)
            for (row, _), triples in zip(stated, found, strict=True):
                findings[row] += [Finding(triple, source, confidence) for triple, confidence in triples]
            vectors = self._finder.passages([" ".join(passage).strip() for passage in step.values()])
            harvest.new += self._store.add(findings, dict(zip(step, vectors, strict=True)))
            harvest.read += len(step)
        return harvest
