"""How often lore puts the answering sentence before the generator, and what the graph's neighbours add.

python benchmarks/lore.py
"""

import asyncio
import sqlite3
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import harness

from emotone.engine import Meaning
from emotone.engine._chat.lore import GRAPH_FILE, Lore
from emotone.engine._model.knowledge import Knowledge
from emotone.export._shipped import WORDS, open_extractor
from emotone.train._graph.documents import Document
from emotone.train._graph.growth import Grower
from emotone.train._graph.store import open_graph


def report(name: str, cases: dict[str, Any], lore: Lore) -> None:
    def notes(message: str) -> str:
        return " ".join(excerpt.text for excerpt in asyncio.run(lore.about(message, "", None)))

    found = [(notes(question), answer) for question, answer in cases["answered"]]
    right, characters = sum(answer in text for text, answer in found), sum(len(text) for text, _ in found)
    print(f"{name}: {right} of {len(found)} answers fetched, in {characters / len(found):.0f} characters each")
    for kind in ("unanswered", "small_talk"):
        print(f"  {kind}: {sum(bool(notes(message)) for message in cases[kind])} of {len(cases[kind])} got a note")


def grow(cases: dict[str, Any], folder: Path) -> None:
    with open_graph(folder) as store:
        grower = Grower(store, Knowledge(WORDS), harness.meaning_as_served().get(), open_extractor, minutes=30)
        for source, text in cases["sources"].items():
            grower.grow(Document(source, text), "")


def measure(cases: dict[str, Any]) -> None:
    searches = {"Words alone": Meaning(), "With the finder": harness.meaning_as_served()}
    with TemporaryDirectory() as scratch:
        grow(cases, folder := Path(scratch))
        for name, meaning in searches.items():
            report(f"{name}, with the graph's neighbours", cases, Lore(folder, meaning))
        with closing(sqlite3.connect(folder / GRAPH_FILE, isolation_level=None)) as graph:
            graph.execute("DELETE FROM triples")
        for name, meaning in searches.items():
            report(f"{name}, without them", cases, Lore(folder, meaning))


if __name__ == "__main__":
    for file in ("lore_questions.toml", "lore_held_out.toml"):
        print(file)
        measure(harness.cases(file))
