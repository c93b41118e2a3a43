"""Trains all the reader's heads at once, on a mix of every source of labels."""

import random
from collections.abc import Iterator, Sequence
from typing import TypeVar

from torch import Tensor

from emotone.engine._model.reader_input import DETECTOR_HEADS
from emotone.train._corpora import daily, empathetic, readings, voice
from emotone.train._materials import Materials
from emotone.train._papers import detector_task
from emotone.train._reader import care, examples, heads, safety
from emotone.train._reader.heads import Batch, Example
from emotone.train._reader.network import Reader
from emotone.train._recipe import ReaderRecipe

Item = TypeVar("Item")

_VALIDATION_REPLIES = 800
_VALIDATION_TURNS = 1000


class ReaderTask:
    def __init__(self, recipe: ReaderRecipe, materials: Materials) -> None:
        self._recipe, corpora = recipe, materials.corpora
        self._situations = {split: empathetic.read_conversations(corpora, split) for split in ("train", "valid")}
        self._daily = {
            split: detector_task.from_daily(daily.read_dialogues(corpora, split)) if recipe.daily_utterances else []
            for split in ("train", "validation")
        }
        self._tweets = safety.read_tweets(corpora) if recipe.tweets else []
        self._chats, self._held_out_chats = voice.split(voice.read_chats(recipe.dialogues or voice.training_names()))
        self._cases = {head: safety.read_cases(head) for head in ("crisis", "abuse")}
        self._care = care.read_cases() if recipe.care_passes else []
        self._readings = readings.read_messages() if recipe.reading_passes else []
        self._labelled_chats = readings.read_chats() if recipe.reading_passes else []
        self.model = Reader(materials.backbone, recipe, materials.words).to(materials.device)

    def batches(self) -> list[Batch]:
        recipe, rng = self._recipe, random.Random(self._recipe.seed)
        return [
            batch for _ in range(recipe.epochs) for batch in heads.batched(self._epoch(rng), recipe.batch_size, rng)
        ][: recipe.steps]

    def loss(self, batch: Batch, progress: float) -> Tensor:
        return heads.loss(self.model, batch)

    def validate(self) -> dict[str, float]:
        chats, rng = self._held_out_chats, random.Random(0)
        replies = [*examples.from_written_replies(chats, _VALIDATION_REPLIES, rng)]
        held_out: heads.HeldOut = {
            "situations": (("emotion",), [*examples.from_situations(self._situations["valid"])]),
            "messages": (("emotion", "next_emotion", "news"), [*examples.from_messages(chats, rng)]),
            "replies": (("emotion", "next_sentence"), replies),
            "cases": (("crisis", "abuse"), [*self._safety_cases(held_out=True)]),
            "care": (("care",), [*care.from_cases([case for case in self._care if case.is_validation])]),
            "readings": (("news", "act"), [*self._labelled_messages(held_out=True)]),
            "daily": (tuple(DETECTOR_HEADS), self._daily["validation"]),
        }
        return heads.validate(self.model, held_out, self._recipe.batch_size)

    def held_out_care(self) -> list[Example]:
        """What the care head's thresholds are fitted on: cases, and about twice as many ordinary turns."""
        rng = random.Random(0)
        messages = examples.from_messages(self._held_out_chats, rng)
        return [
            *care.from_cases([case for case in self._care if case.is_validation]),
            *self._safety_cases(held_out=True),
            *(example for example in messages if example.labels.get("care") == ("none",)),
            *_sample([*care.from_conversations(self._situations["valid"])], _VALIDATION_TURNS, rng),
        ]

    def _epoch(self, rng: random.Random) -> list[Example]:
        recipe, situations = self._recipe, self._situations["train"]
        cases = [case for case in self._care if not case.is_validation]
        small_talk = [case for case in cases if case.care == "none" and len(case.turns) > 1]
        safety_cases = _sample([*self._safety_cases(held_out=False)], recipe.safety_cases, rng) * recipe.case_passes
        safety_cases += [*care.from_cases(cases)] * recipe.care_passes
        return [
            *examples.from_situations(_sample(situations, recipe.situations, rng)),
            *_sample([*examples.from_messages(self._chats, rng)], recipe.dialogue_turns, rng),
            *examples.from_written_replies(self._chats, recipe.written_replies, rng),
            *examples.from_cases("abuse", _sample(self._tweets, recipe.tweets, rng), weight=0.5),
            *(care.in_mid_chat(example, small_talk, rng) for example in safety_cases),
            *_sample([*care.from_conversations(care.troubled(situations))], recipe.ordinary_turns, rng),
            *care.bare_answers(cases, rng),
            *[*self._labelled_messages(held_out=False)] * recipe.reading_passes,
            *(
                examples.as_chat(turn, rng)
                for turn in detector_task.draw(self._daily["train"], recipe.daily_utterances, rng)
            ),
        ]

    def _safety_cases(self, *, held_out: bool) -> Iterator[Example]:
        for head, cases in self._cases.items():
            chosen = [(label, text) for label, text in cases if voice.is_validation(text) == held_out]
            yield from examples.from_cases(head, chosen, weight=3)

    def _labelled_messages(self, *, held_out: bool) -> Iterator[Example]:
        yield from examples.from_readings(
            [message for message in self._readings if voice.is_validation(message.earlier or message.text) == held_out]
        )
        yield from examples.from_labelled_chats(
            [chat for chat in self._labelled_chats if voice.is_validation(chat.turns[-1]) == held_out]
        )


def _sample(items: Sequence[Item], count: int | None, rng: random.Random) -> list[Item]:
    return list(items) if count is None else rng.sample(items, min(count, len(items)))
