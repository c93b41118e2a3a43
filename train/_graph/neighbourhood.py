"""Draws what the graph holds about one word, as a tree."""

from collections import defaultdict
from pathlib import Path

import numpy as np
from rich.text import Text
from rich.tree import Tree

from emotone.engine._model.knowledge import WORD, Knowledge, WordVectors
from emotone.train._graph.conceptnet import Triple
from emotone.train._graph.new_words import base_form
from emotone.train._graph.store import GraphStore

_SOURCES_SHOWN = 3
_NEAREST = 8


def printable(text: str) -> str:
    """A file's name may hold a terminal's control codes, or bytes that are no text at all."""
    return "".join(letter if letter.isprintable() else "\ufffd" for letter in text)


def neighbourhood(asked: str, store: GraphStore, trained_file: Path, grown_file: Path, limit: int) -> Tree | None:
    """None, if the graph knows nothing of it. At most `limit` triples are shown of each relation."""
    trained = Knowledge(trained_file)
    typed = " ".join(printable(asked).casefold().split())
    name = " ".join(base_form(word, trained) for word in WORD.findall(typed))
    if not name:
        return None
    sources: dict[Triple, list[str]] = defaultdict(list)
    forms = dict.fromkeys((typed, name))
    for triple, source, confidence in dict.fromkeys(finding for form in forms for finding in store.grown(form)):
        sources[triple].append(f"{source}, {confidence:.2f}")
    for triple in dict.fromkeys(triple for form in forms for triple in store.conceptnet(form)):
        sources[triple].append("ConceptNet")
    relations: dict[str, list[Triple]] = defaultdict(list)
    # What the word is and does comes before what points at it.
    for triple in sorted(sources, key=lambda triple: triple.tail in forms):
        relations[triple.relation].append(triple)

    tree = Tree(Text(name, "bold"))
    for relation, triples in relations.items():
        branch = tree.add(Text(relation, "cyan"))
        for triple in sorted(triples, key=lambda triple: sources[triple] == ["ConceptNet"])[:limit]:
            named = _shortened(sources[triple], _SOURCES_SHOWN)
            branch.add(Text.assemble(f"{triple.head} -> {triple.tail}  ", (f"({'; '.join(named)})", "dim")))
        if triples[limit:]:
            branch.add(Text(f"and {len(triples) - limit} more", "dim"))
    if (vector := Knowledge(trained_file, grown_file).vector(name)) is not None:
        rows = WordVectors.read(trained_file).rows
        words = [word for word in rows if word != name]
        closeness = np.array([rows[word] for word in words], np.float32) @ vector
        nearest = ", ".join(words[row] for row in np.argsort(-closeness)[:_NEAREST])
        kind = "trained" if trained.entry(name) else "grown"
        tree.add(Text(f"Nearest to its {kind} vector", "cyan")).add(Text(nearest))
    return tree if tree.children else None


def _shortened(names: list[str], count: int) -> list[str]:
    return [*names[:count], f"{len(names) - count} more"] if names[count:] else names
