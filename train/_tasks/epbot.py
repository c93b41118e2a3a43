"""Trains EP-Bot's generator on DailyDialog. One pass over a dialogue teaches all three heads at every turn."""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from emotone.engine._daily_labels import DAILY_EMOTIONS
from emotone.engine._inference.epbot_input import Branch, Line
from emotone.train._corpora import daily
from emotone.train._corpora.daily import Dialogue, Utterance
from emotone.train._materials import Materials
from emotone.train._models.epbot import ThreeHeadedGPT
from emotone.train._recipe import EpBotRecipe

_TURNS = 6
_DISTRACTORS = 2
_VALIDATION_DIALOGUES = 30
_RARITY_POWER = 0.5
"""One turn in 600 is afraid, so dialogues with a rare emotion are drawn more often."""


@dataclass(frozen=True)
class Lesson:
    turns: Dialogue
    distractors: list[tuple[int, Utterance]]
    """Turns of other dialogues, each with the number of the turn that it competes with."""


Batch = list[Lesson]


class EpBotTask:
    def __init__(self, recipe: EpBotRecipe, materials: Materials) -> None:
        self._recipe, self._device = recipe, materials.device
        self._train, held_out = (_excerpts(daily.read_dialogues(materials.corpora, s)) for s in ("train", "validation"))
        rng = random.Random(0)
        self._validation = _lessons(rng.sample(held_out, min(len(held_out), _VALIDATION_DIALOGUES)), rng)
        self.model = ThreeHeadedGPT(materials.backbone, recipe, materials.words).to(self._device)

    def batches(self) -> list[Batch]:
        recipe, rng = self._recipe, random.Random(self._recipe.seed)
        counts = Counter(turn.emotion for turns in self._train for turn in turns)

        def arrival(turns: Dialogue) -> float:
            return rng.expovariate(min(counts[turn.emotion] for turn in turns[1:]) ** -_RARITY_POWER)

        lessons: list[Lesson] = []
        for _ in range(recipe.epochs):
            drawn = sorted(self._train, key=arrival)[: recipe.daily_dialogues]
            lessons += _lessons(rng.sample(drawn, len(drawn)), rng)
        return [lessons[start : start + recipe.batch_size] for start in range(0, len(lessons), recipe.batch_size)]

    def loss(self, batch: Batch, progress: float) -> Tensor:
        words, next_emotion, next_sentence = self._losses(batch)
        return words + (self._recipe.emotions * next_emotion + next_sentence) / 2

    def validate(self) -> dict[str, float]:
        words, next_emotion, next_sentence = map(float, self._losses(self._validation))
        return {"loss": words, "next_emotion": next_emotion, "next_sentence": next_sentence}

    def _losses(self, batch: Batch) -> list[Tensor]:
        return [torch.cat(head).mean() for head in zip(*map(self._surprises, batch), strict=True)]

    def _surprises(self, lesson: Lesson) -> tuple[Tensor, Tensor, Tensor]:
        """Of each word after the first turn, of each next emotion, and of each choice between two next sentences."""
        lines = [self._line(turn, number) for number, turn in enumerate(lesson.turns)]
        branches = [Branch(number, self._line(turn, number)) for number, turn in lesson.distractors]
        arrays, spans = self.model.format.pack(lines, branches)
        inputs = {name: torch.from_numpy(array).to(self._device) for name, array in arrays.items()}
        words_at = torch.tensor([place for span in spans[1 : len(lines)] for place in span[:-1]], device=self._device)
        logits = self.model(**inputs, words_at=words_at)
        ends = [span[-1] for span in spans]
        emotions = words_at.new_tensor([DAILY_EMOTIONS.index(turn.emotion) for turn in lesson.turns[1:]])
        true, false = (logits["next_sentence"][at] for at in ([ends[b.after] for b in branches], ends[len(lines) :]))
        return (
            functional.cross_entropy(logits["words"].float(), inputs["ids"][words_at + 1], reduction="none"),
            functional.cross_entropy(
                logits["next_emotion"][ends[: len(lines) - 1]].float(), emotions, reduction="none"
            ),
            functional.softplus((false - true).float()),
        )

    def _line(self, turn: Utterance, number: int) -> Line:
        return Line(self.model.format.quoted(turn.text), number % 2, {turn.emotion: 1}, turn.act)


def _excerpts(dialogues: Sequence[Dialogue]) -> list[Dialogue]:
    """Stretches of a few turns, each of which opens with the last turn of the one before."""
    return [turns[start : start + _TURNS] for turns in dialogues for start in range(0, len(turns) - 1, _TURNS - 1)]


def _lessons(excerpts: Sequence[Dialogue], rng: random.Random) -> list[Lesson]:
    lessons = []
    for turns in excerpts:
        contested = rng.sample(range(1, len(turns)), min(_DISTRACTORS, len(turns) - 1))
        lessons.append(Lesson(turns, [(number, rng.choice(rng.choice(excerpts)[1:])) for number in contested]))
    return lessons
