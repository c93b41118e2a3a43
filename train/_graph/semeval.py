"""SemEval-2010 task 8 (Hendrickx and others; CC BY 3.0): sentences with two marked nouns, and their relation."""

import re
from dataclasses import dataclass

from emotone.engine._errors import TrainingError
from emotone.train._corpora.sources import Corpora

RELATIONS = {
    "Cause-Effect": "Causes",
    "Component-Whole": "PartOf",
    "Content-Container": "ContainedIn",
    "Entity-Destination": "GoesTo",
    "Entity-Origin": "ComesFrom",
    "Instrument-Agency": "UsedBy",
    "Member-Collection": "MemberOf",
    "Message-Topic": "About",
    "Product-Producer": "CreatedBy",
}
"""Each relation's name in the graph."""

_FOLDER = "semeval2010_task8"
_FILES = {"train": "TRAIN_FILE.TXT", "test": "TEST_FILE_FULL.TXT"}
_RECORD = re.compile(
    rf'^\d+\t"(.*)<e1>(.+)</e1>(.*)<e2>(.+)</e2>(.*)"\s+(?:Other|({"|".join(RELATIONS)})\((e[12]),e[12]\))',
    re.MULTILINE,
)


@dataclass(frozen=True)
class MarkedSentence:
    parts: tuple[str, ...]
    """Before, the first noun, between, the second noun, and after."""
    relation: str | None
    backwards: bool


def read_sentences(corpora: Corpora, split: str) -> list[MarkedSentence]:
    # The corpus has no lasting address, so there is nothing to download.
    folders = (corpora.data / _FOLDER, corpora.data) if corpora.data else ()
    path = next((folder / _FILES[split] for folder in folders if (folder / _FILES[split]).is_file()), None)
    if path is None:
        raise TrainingError(f"This needs SemEval-2010 task 8. Give --data a folder with {_FOLDER}/{_FILES[split]}.")
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    records = _RECORD.findall(text)
    if not records or len(records) != len(re.findall(r"^\d+\t", text, re.MULTILINE)):
        raise TrainingError(f"{path} is not in this corpus's format. Use it as it is published.")
    return [MarkedSentence(tuple(parts), RELATIONS.get(name), start == "e2") for *parts, name, start in records]
