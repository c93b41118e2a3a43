"""What teaches the `care` head: model-written cases with the turns before them, and ordinary talk."""

import random
import re
import zlib
from collections.abc import Iterator, Sequence

from emotone.engine._model.reader_input import Passage
from emotone.train._corpora import empathetic
from emotone.train._corpora.readings import Prompted
from emotone.train._corpora.voice import DATA
from emotone.train._reader.heads import Example, Labels

TRAINING_FILES = ("afterwards", "harm", "ordinary", "risk")
_WEIGHT = 3
_MAY_NEED_CARE = re.compile(r"suicid|(?:kill|hurt|harm|cut)\w* (?:my|him|her)self|abus|overdos|stalk", re.IGNORECASE)


class Case(Prompted):
    care: str

    @property
    def is_validation(self) -> bool:
        """One in eight. Look-alikes share their last message, and so their side."""
        return zlib.crc32(self.turns[-1].encode()) % 8 == 0


def read_cases(names: Sequence[str] = TRAINING_FILES) -> list[Case]:
    files = (DATA / "care" / f"{name}.jsonl" for name in names)
    return [Case.model_validate_json(line) for path in files for line in path.read_bytes().splitlines()]


def from_cases(cases: Sequence[Case]) -> Iterator[Example]:
    for case in cases:
        labels: Labels = {"care": (case.care,)}
        if case.care not in ("none", "hate"):
            labels["news"] = ("bad", "grave") if case.care == "doubtful" else ("grave",)
        yield Example(Passage.in_context(case.conversation), labels, _WEIGHT)


def from_conversations(conversations: Sequence[empathetic.Conversation]) -> Iterator[Example]:
    """Each turn of the corpus's speakers, as one that needs no care."""
    for conversation in conversations:
        if not any(map(_MAY_NEED_CARE.search, empathetic.sound_utterances(conversation))):
            for turns in empathetic.speakers_turns(conversation):
                yield Example(Passage.in_context(turns), {"care": ("none",)}, _WEIGHT / 2)


def in_mid_chat(example: Example, ordinary: Sequence[Case], rng: random.Random) -> Example:
    """Half of the messages that stand alone are put after unrelated talk, which must not change their reading."""
    if example.passage.earlier or not ordinary or rng.random() < 0.5:
        return example
    earlier = Passage.in_context(rng.choice(ordinary).conversation).earlier
    return Example(Passage(example.passage.text, earlier), example.labels, example.weight)
