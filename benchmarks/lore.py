"""How often lore puts the answering sentence before the generator, and what the graph's neighbours add.

python benchmarks/lore.py
"""

import asyncio
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import harness

from emotone.engine._chat.lore import Lore
from emotone.engine._model.knowledge import Knowledge
from emotone.export._shipped import WORDS, open_extractor
from emotone.train._graph.documents import Document
from emotone.train._graph.growth import Grower
from emotone.train._graph.passages import passages
from emotone.train._graph.store import open_graph


def report(name: str, cases: dict[str, Any], folder: Path) -> None:
    def notes(message: str) -> str:
        return " ".join(excerpt.text for excerpt in asyncio.run(Lore(folder).about(message, "", None)))

    found = [(notes(question), answer) for question, answer in cases["answered"]]
    right, characters = sum(answer in text for text, answer in found), sum(len(text) for text, _ in found)
    print(f"{name}: {right} of {len(found)} answers fetched, in {characters / len(found):.0f} characters each")
    for kind in ("unanswered", "small_talk"):
        print(f"  {kind}: {sum(bool(notes(message)) for message in cases[kind])} of {len(cases[kind])} got a note")


def measure(cases: dict[str, Any]) -> None:
    with TemporaryDirectory() as scratch, open_graph(folder := Path(scratch)) as store:
        for source, text in cases["sources"].items():
            store.keep(source, "", passages(text))
        report("Without the graph", cases, folder)
        grower = Grower(store, Knowledge(WORDS), open_extractor, minutes=30)
        for source, text in cases["sources"].items():
            grower.grow(Document(source, text), "")
        report("With the grown triples", cases, folder)


if __name__ == "__main__":
    for file in ("lore_questions.toml", "lore_held_out.toml"):
        print(file)
        measure(harness.cases(file))
