"""How often lore puts the answering sentence before the generator, and what the graph's neighbours add.

python benchmarks/lore.py [DATA]    # DATA holds ConceptNet, as for `emotone graph grow --data`
"""

import asyncio
import sys
import tomllib
from pathlib import Path
from tempfile import TemporaryDirectory

from emotone.engine._chat.lore import Lore
from emotone.engine._model.knowledge import Knowledge
from emotone.export._shipped import WORDS, open_extractor
from emotone.train._corpora.sources import Corpora
from emotone.train._graph.conceptnet import read_triples
from emotone.train._graph.documents import Document
from emotone.train._graph.growth import Grower
from emotone.train._graph.passages import passages
from emotone.train._graph.store import open_graph

CASES = tomllib.loads(Path(__file__).with_name("lore_questions.toml").read_text(encoding="utf-8"))


def report(name: str, folder: Path) -> None:
    def notes(message: str) -> str:
        return " ".join(excerpt.text for excerpt in asyncio.run(Lore(folder).about(message, "", None)))

    found = [(notes(question), answer) for question, answer in CASES["answered"]]
    right, characters = sum(answer in text for text, answer in found), sum(len(text) for text, _ in found)
    print(f"{name}: {right} of {len(found)} answers fetched, in {characters / len(found):.0f} characters each")
    for kind in ("unanswered", "small_talk"):
        print(f"  {kind}: {sum(bool(notes(message)) for message in CASES[kind])} of {len(CASES[kind])} got a note")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch, open_graph(folder := Path(scratch)) as store:
        for source, text in CASES["sources"].items():
            store.keep(source, "", passages(text))
        report("Words alone", folder)
        grower = Grower(store, Knowledge(WORDS), open_extractor, minutes=30)
        for source, text in CASES["sources"].items():
            grower.grow(Document(source, text), "")
        report("With the grown triples", folder)
        for data in map(Path, sys.argv[1:]):
            store.import_conceptnet(read_triples(Corpora(data, data)))
            report("With ConceptNet too", folder)
