"""DailyDialog (Li, Su, Shen, Li, Cao and Niu, 2017; CC BY-NC-SA 4.0): dialogues with an emotion and an act per turn."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from emotone.engine._errors import TrainingError
from emotone.engine._model.daily_labels import ACTS, DAILY_EMOTIONS
from emotone.train._corpora.sources import Corpora

_FOLDER = "dailydialog"
_SPACED_APOSTROPHE = re.compile(r"\s*\u2019\s*|(?<=\w) ' (?=\w)")
_SPACED_PUNCTUATION = re.compile(r"\s+(?=[,.!?;:])")
_UNSPACED_SENTENCE = re.compile(r"(?<=[a-z][.!?])(?=[A-Z])")


@dataclass(frozen=True)
class Utterance:
    text: str
    emotion: str
    act: str


DailyDialogue = tuple[Utterance, ...]


def read_dialogues(corpora: Corpora, split: str) -> list[DailyDialogue]:
    """A split is `train`, `validation` or `test`."""
    paths = [_locate(corpora) / split / f"dialogues_{part}{split}.txt" for part in ("", "emotion_", "act_")]
    try:
        files = [[line for line in path.read_text(encoding="utf-8-sig").split("\n") if line.strip()] for path in paths]
        return [_dialogue(*lines) for lines in zip(*files, strict=True)]
    except (OSError, ValueError, IndexError):
        raise TrainingError(
            f"The three files in {paths[0].parent} are missing or do not match. Use the corpus as it is published."
        ) from None


def without_leaks(dialogues: Sequence[DailyDialogue], train: Sequence[DailyDialogue]) -> list[DailyDialogue]:
    """Those that share no pair of adjacent turns with the training split, as a quarter of the test's pairs do."""
    seen = {pair for dialogue in train for pair in _pairs(dialogue)}
    return [dialogue for dialogue in dialogues if seen.isdisjoint(_pairs(dialogue))]


def _locate(corpora: Corpora) -> Path:
    # The corpus's own site is gone, so there is nothing to download.
    for folder in (corpora.data / _FOLDER, corpora.data) if corpora.data else ():
        if (folder / "train" / "dialogues_train.txt").is_file():
            return folder
    raise TrainingError(f"This needs DailyDialog. Give --data a folder with {_FOLDER}/train/dialogues_train.txt in it.")


def _dialogue(texts: str, emotions: str, acts: str) -> DailyDialogue:
    turns = zip(texts.split("__eou__")[:-1], emotions.split(), acts.split(), strict=True)
    return tuple(Utterance(_tidy(text), DAILY_EMOTIONS[int(felt)], ACTS[int(act) - 1]) for text, felt, act in turns)


def _tidy(text: str) -> str:
    """As people type: the corpus is tokenised, and chat messages are not."""
    text = _SPACED_APOSTROPHE.sub("'", text.replace("\u3002", "."))
    return _UNSPACED_SENTENCE.sub(" ", _SPACED_PUNCTUATION.sub("", text)).strip()


def _pairs(dialogue: DailyDialogue) -> list[tuple[str, str]]:
    return list(pairwise(re.sub("[^a-z0-9]", "", turn.text.lower()) for turn in dialogue))
