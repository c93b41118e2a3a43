"""Trains EP-Bot's generator on DailyDialog. One pass over a dialogue teaches all three heads at every turn."""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from emotone.engine._model.daily_labels import DAILY_EMOTIONS
from emotone.engine._model.papers.epbot_input import Branch, Line
from emotone.engine._model.reader_input import Inputs
from emotone.train._corpora import daily
from emotone.train._corpora.daily import DailyDialogue, Utterance
from emotone.train._loop import by_length
from emotone.train._materials import Materials
from emotone.train._papers.epbot import ThreeHeadedGPT
from emotone.train._recipe import EpBotRecipe

_TURNS = 6
_DISTRACTORS = 3
_VALIDATION_DIALOGUES = 200
_RARITY_POWER = 0.5
"""One turn in 600 is afraid, so dialogues with a rare emotion are drawn more often."""


@dataclass(frozen=True)
class Lesson:
    turns: DailyDialogue
    distractors: list[tuple[int, Utterance]]
    """Turns of other dialogues, each with the number of the turn that it competes with."""

    @property
    def words(self) -> int:
        return sum(len(turn.text.split()) + 4 for turn in (*self.turns, *(turn for _, turn in self.distractors)))


Batch = list[Lesson]


class EpBotTask:
    def __init__(self, recipe: EpBotRecipe, materials: Materials) -> None:
        self._recipe, self._device = recipe, materials.device
        self._train, held_out = (_excerpts(daily.read_dialogues(materials.corpora, s)) for s in ("train", "validation"))
        rng = random.Random(0)
        drawn = rng.sample(held_out, min(len(held_out), _VALIDATION_DIALOGUES))
        self._validation = self._batched(_lessons(drawn, rng), rng)
        self.model = ThreeHeadedGPT(materials.backbone, recipe, materials.words).to(self._device)

    def batches(self) -> list[Batch]:
        recipe, rng = self._recipe, random.Random(self._recipe.seed)
        counts = Counter(turn.emotion for turns in self._train for turn in turns)

        def arrival(turns: DailyDialogue) -> float:
            return rng.expovariate(min(counts[turn.emotion] for turn in turns[1:]) ** -_RARITY_POWER)

        epochs = (sorted(self._train, key=arrival)[: recipe.daily_dialogues] for _ in range(recipe.epochs))
        return [batch for drawn in epochs for batch in self._batched(_lessons(drawn, rng), rng)]

    def loss(self, batch: Batch, progress: float) -> Tensor:
        words, next_emotion, next_sentence = (head.mean() for head in self._surprises(batch))
        return words + (self._recipe.emotions * next_emotion + next_sentence) / 2

    def validate(self) -> dict[str, float]:
        heads = zip(*map(self._surprises, self._validation), strict=True)
        words, next_emotion, next_sentence = (float(torch.cat(head).mean()) for head in heads)
        return {"loss": words, "next_emotion": next_emotion, "next_sentence": next_sentence}

    def _batched(self, lessons: list[Lesson], rng: random.Random) -> list[Batch]:
        return by_length(lessons, lambda lesson: lesson.words, self._recipe.batch_size, rng)

    def _surprises(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        """Of each word after a first turn, of each next emotion, and of each choice between two next sentences."""
        packed = [self._packed(lesson) for lesson in batch]
        rows = _padded([arrays for arrays, _ in packed])
        starts = range(0, rows["ids"].size, rows["ids"].shape[1])
        words: list[int] = []
        emotions: list[tuple[int, int]] = []
        contests: list[tuple[int, int]] = []
        for lesson, (_, spans), start in zip(batch, packed, starts, strict=True):
            turns, ends = len(lesson.turns), [start + span[-1] for span in spans]
            words += [start + place for span in spans[1:turns] for place in span[:-1]]
            emotions += [(ends[n], DAILY_EMOTIONS.index(turn.emotion)) for n, turn in enumerate(lesson.turns[1:])]
            contests += [(ends[number], ends[turns + n]) for n, (number, _) in enumerate(lesson.distractors)]

        inputs = {name: self._on_device(array) for name, array in rows.items()}
        words_at = self._on_device(words)
        (emotions_at, felt), (true, false) = (self._on_device(pairs).unbind(-1) for pairs in (emotions, contests))
        logits = self.model.heads(self.model.states(**inputs).flatten(0, 1), words_at)
        return (
            functional.cross_entropy(logits["words"].float(), inputs["ids"].flatten()[words_at + 1], reduction="none"),
            functional.cross_entropy(logits["next_emotion"][emotions_at].float(), felt, reduction="none"),
            functional.softplus((logits["next_sentence"][false] - logits["next_sentence"][true]).float()),
        )

    def _on_device(self, values: object) -> Tensor:
        return torch.as_tensor(values).to(self._device, non_blocking=True)

    def _packed(self, lesson: Lesson) -> tuple[Inputs, list[range]]:
        lines = [self._line(turn, number) for number, turn in enumerate(lesson.turns)]
        return self.model.format.pack(lines, [Branch(n, self._line(turn, n)) for n, turn in lesson.distractors])

    def _line(self, turn: Utterance, number: int) -> Line:
        return Line(self.model.format.quoted(turn.text), number % 2, {turn.emotion: 1}, turn.act)


def _padded(sequences: Sequence[Inputs]) -> Inputs:
    """One row for each sequence. No token sees the padding."""
    rows: Inputs = {}
    for name in sequences[0]:
        shape = np.max([sequence[name].shape for sequence in sequences], axis=0)
        padded = (np.pad(each[name], [(0, room) for room in shape - each[name].shape]) for each in sequences)
        rows[name] = np.stack([*padded])
    return rows


def _excerpts(dialogues: Sequence[DailyDialogue]) -> list[DailyDialogue]:
    """Stretches of a few turns, each of which opens with the last turn of the one before."""
    return [turns[start : start + _TURNS] for turns in dialogues for start in range(0, len(turns) - 1, _TURNS - 1)]


def _lessons(excerpts: Sequence[DailyDialogue], rng: random.Random) -> list[Lesson]:
    lessons = []
    for turns in excerpts:
        contested = rng.sample(range(1, len(turns)), min(_DISTRACTORS, len(turns) - 1))
        lessons.append(Lesson(turns, [(number, rng.choice(rng.choice(excerpts)[1:])) for number in contested]))
    return lessons
