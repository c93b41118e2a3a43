"""Names the graph's nodes, and gives each word that the trained vectors lack a place among its neighbours."""

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from emotone.engine._errors import StoreError
from emotone.engine._model.knowledge import WORDS_FILE, Knowledge, WordVectors
from emotone.engine._model.provenance import checksum
from emotone.train._graph.store import Finding, GraphStore

_PLURAL = re.compile(r"(?<=\w{3})(?:(?<=x)es|(?<=ch|sh|ss)es|(?<![sui])s)$")
# What a thing is says more of its meaning than where it is found.
_DEFINING = ("IsA", "DefinedAs")
_DEFINING_WEIGHT = 3


def base_form(word: str, trained: Knowledge) -> str:
    """As the trained graph spells it, or else singular: the form under which the bot will look it up."""
    return trained.entry(word) or _PLURAL.sub("", re.sub(r"(?<=\w{3})ies$", "y", word))


def place_words(findings: Iterable[Finding], trained: Knowledge) -> dict[str, NDArray[np.float16]]:
    """Each is the weighted mean of its neighbours. One with only new neighbours waits until they are placed."""
    neighbours: dict[str, list[tuple[str, float]]] = defaultdict(list)
    for (head, relation, tail), _, confidence in findings:
        weight = confidence * (_DEFINING_WEIGHT if relation in _DEFINING else 1)
        for end, other in ((head, tail), (tail, head)):
            for word in end.split():
                if not trained.entry(word):
                    neighbours[word] += [(near, weight / len(other.split())) for near in other.split()]
    placed: dict[str, NDArray[np.float16]] = {}
    waiting = set(neighbours)
    while waiting:
        ring = {}
        for word in sorted(waiting):
            total = np.zeros(trained.width, np.float32)
            for near, weight in neighbours[word]:
                if (vector := placed.get(near, trained.vector(near))) is not None:
                    total += weight * vector
            if total.any():
                ring[word] = (total / np.linalg.norm(total)).astype(np.float16)
        placed |= ring
        waiting = {near for word in ring for near, _ in neighbours[word] if near in neighbours and near not in placed}
    return placed


def publish_words(store: GraphStore, trained_file: Path, folder: Path) -> dict[str, NDArray[np.float16]]:
    """Write the file that a running bot picks up. It is made afresh from the triples, so it mends itself."""
    # Under the store's lock, so that of two runs at once the last to write has seen all the triples.
    with store.exclusively():
        words = place_words(store.grown(shared_only=True), Knowledge(trained_file))
        try:
            WordVectors(words, checksum(trained_file)).write(folder / WORDS_FILE)
        except OSError as error:
            raise StoreError(f"Cannot write {error.filename}: {error.strerror}. Mend that, and grow again.") from None
    return words
