"""ConceptNet 5 (Speer, Havasi and others; CC BY-SA 4.0), as sampled and split by Li, Taheri, Tu and Gimpel, 2016."""

from pathlib import Path
from typing import NamedTuple

from emotone.engine._errors import TrainingError
from emotone.train._corpora.sources import Corpora, Source

SOURCE = Source(
    folder="conceptnet",
    file="train100k.txt",
    url="https://ttic.uchicago.edu/~kgimpel/comsense_resources/train100k.txt.gz",
    sha256="a44a27fc0c6f5d4a426a935cdb6c02c101efba69f34346b0b627ee7c7d17a64e",
)


class Triple(NamedTuple):
    head: str
    relation: str
    tail: str


def read_triples(corpora: Corpora) -> dict[Triple, float]:
    """The graph, with ConceptNet's weights."""
    return dict(_rows(corpora.locate(SOURCE) / SOURCE.file))


def read_judged(corpora: Corpora, split: str) -> list[tuple[Triple, bool]]:
    """The true and the false triples of `valid` or `test`. They are no part of the graph."""
    return [(triple, bool(label)) for triple, label in _rows(corpora.locate(SOURCE) / f"{split}.txt")]


def _rows(path: Path) -> list[tuple[Triple, float]]:
    try:
        lines = path.read_text(encoding="utf-8-sig").split("\n")
    except (OSError, UnicodeDecodeError):
        raise TrainingError(f"{path} is missing or not UTF-8. Give --data a folder that holds it.") from None
    rows = []
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            relation, head, tail, value = line.split("\t")
            rows.append((Triple(head.casefold(), relation, tail.casefold()), float(value)))
        except ValueError:
            raise TrainingError(
                f"{path}, line {number}, is not a relation, a head, a tail and a number with tabs between them. "
                "Use the corpus as it is published."
            ) from None
    if not rows:
        raise TrainingError(f"{path} is empty. Use the corpus as it is published.")
    return rows
