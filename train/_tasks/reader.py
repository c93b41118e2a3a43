"""Trains all the reader's heads at once. An example teaches the heads that it has labels for."""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import torch
from torch import Tensor

from emotone.engine._inference.reader_input import HEADS, Passage, ReaderFormat
from emotone.train._corpora import critic, empathetic, safety, voice
from emotone.train._corpora.sources import Corpora
from emotone.train._models.reader import Reader
from emotone.train._recipe import ReaderRecipe
from emotone.train._tasks import reader_examples as examples
from emotone.train._tasks.reader_examples import Example

_SMOOTHING = {"emotion": 0.05, "next_emotion": 0.05}
_VALIDATION_SIZE = 800

Batch = list[Example]


def read_passages(reader: Reader, layout: ReaderFormat, passages: Sequence[Passage]) -> dict[str, Tensor]:
    """Each head's log-probabilities."""
    device = reader.backbone.device
    logits = reader(**{name: torch.from_numpy(array).to(device) for name, array in layout.batch(passages).items()})
    return {head: values.float().log_softmax(-1) for head, values in logits.items()}


class ReaderTask:
    def __init__(self, recipe: ReaderRecipe, backbone: Path, corpora: Corpora, device: torch.device) -> None:
        self._recipe = recipe
        self._situations = {split: empathetic.read_conversations(corpora, split) for split in ("train", "valid")}
        self._tweets = safety.read_tweets(corpora) if recipe.tweets else []
        self._chats, self._held_out_chats = voice.split(voice.read_chats(recipe.dialogues or voice.training_names()))
        self._cases = {head: safety.read_cases(head) for head in ("crisis", "abuse")}
        self._rated = critic.read_rated_replies() if recipe.rated_replies else []
        self._format = ReaderFormat(backbone / "tokenizer.json")
        self.model = Reader(backbone, recipe).to(device)

    def batches(self) -> list[Batch]:
        rng = random.Random(self._recipe.seed)
        return [batch for _ in range(self._recipe.epochs) for batch in self._batched(self._epoch(rng), rng)]

    def loss(self, batch: Batch, progress: float) -> Tensor:
        total = torch.zeros((), device=self.model.backbone.device)
        for head, scores, right, weights in self._scored(batch):
            smoothing = _SMOOTHING.get(head, 0)
            total += (weights * ((1 - smoothing) * _surprise(scores, right) - smoothing * scores.mean(-1))).sum()
        return total / len(batch)

    def validate(self) -> dict[str, float]:
        """The accuracy of each head on each source, and the mean of their losses."""
        rng = random.Random(0)
        losses: dict[str, list[float]] = defaultdict(list)
        hits: dict[str, list[float]] = defaultdict(list)
        for source, (heads, held_out) in self._validation(rng).items():
            for batch in self._batched(rng.sample(held_out, min(len(held_out), _VALIDATION_SIZE)), rng):
                for head, scores, right, _ in self._scored(batch):
                    if head in heads:
                        losses[f"{source}.{head}"] += _surprise(scores, right).tolist()
                        hits[f"{source}.{head}"] += right.gather(-1, scores.argmax(-1, keepdim=True))[:, 0].tolist()
        loss = sum(sum(values) / len(values) for values in losses.values()) / len(losses)
        return {"loss": loss} | {name: sum(values) / len(values) for name, values in sorted(hits.items())}

    def _epoch(self, rng: random.Random) -> list[Example]:
        recipe, situations = self._recipe, self._situations["train"]
        return [
            *examples.from_situations(rng.sample(situations, min(recipe.situations, len(situations)))),
            *examples.from_messages(self._chats, rng),
            *examples.from_written_replies(self._chats, recipe.written_replies, rng),
            *examples.from_cases("abuse", rng.sample(self._tweets, min(recipe.tweets, len(self._tweets))), weight=0.5),
            *[*self._safety_cases(held_out=False)] * recipe.case_passes,
            *self._rated_replies(held_out=False),
        ]

    def _validation(self, rng: random.Random) -> dict[str, tuple[tuple[str, ...], list[Example]]]:
        chats = self._held_out_chats
        return {
            "situations": (("emotion",), [*examples.from_situations(self._situations["valid"])]),
            "messages": (("emotion", "next_emotion", "news"), [*examples.from_messages(chats, rng)]),
            "replies": (("emotion", "critic"), [*examples.from_written_replies(chats, _VALIDATION_SIZE, rng)]),
            "cases": (("crisis", "abuse"), [*self._safety_cases(held_out=True)]),
            "candidates": (("critic",), [*self._rated_replies(held_out=True)]),
        }

    def _safety_cases(self, *, held_out: bool) -> Iterator[Example]:
        for head, cases in self._cases.items():
            chosen = [(label, text) for label, text in cases if voice.is_validation(text) == held_out]
            yield from examples.from_cases(head, chosen, weight=3)

    def _rated_replies(self, *, held_out: bool) -> Iterator[Example]:
        return examples.from_rated_replies(
            [rated for rated in self._rated if voice.is_validation(rated.turns[0]) == held_out]
        )

    def _batched(self, pool: list[Example], rng: random.Random) -> list[Batch]:
        """Batches of similar lengths, which waste little on padding, in a random order."""
        pool = sorted(pool, key=lambda example: sum(map(len, example.passage)) * rng.uniform(0.92, 1.08))
        size = self._recipe.batch_size
        batches = [pool[start : start + size] for start in range(0, len(pool), size)]
        return rng.sample(batches, len(batches))

    def _scored(self, batch: Batch) -> Iterator[tuple[str, Tensor, Tensor, Tensor]]:
        """For each head: its log-probabilities, the right labels and the weights, of the examples that teach it."""
        for head, scores in read_passages(self.model, self._format, [example.passage for example in batch]).items():
            if rows := [row for row, example in enumerate(batch) if head in example.labels]:
                right = [[label in batch[row].labels[head] for label in HEADS[head]] for row in rows]
                weights = [batch[row].weight for row in rows]
                yield head, scores[rows], scores.new_tensor(right).bool(), scores.new_tensor(weights)


def _surprise(scores: Tensor, right: Tensor) -> Tensor:
    """Cross-entropy, where any of several labels may be right."""
    return -scores.masked_fill(~right, float("-inf")).logsumexp(-1)
