"""Trains the CVAE paper's own architecture on every utterance of the corpus, given those before it."""

import random
from collections.abc import Iterator, Sequence
from itertools import chain, islice

import torch
from torch import Tensor

from emotone.engine._emotions import EMOTIONS, LABELS
from emotone.engine._errors import TrainingError
from emotone.train._corpora import empathetic
from emotone.train._generator.labelling import Labeller
from emotone.train._generator.objective import SystemTask, one_hot, with_dropout
from emotone.train._generator.packing import padded
from emotone.train._generator.systems import Losses
from emotone.train._materials import Materials
from emotone.train._papers.seq2seq import PaddedBatch, Seq2Seq
from emotone.train._recipe import Seq2SeqRecipe

_REPLY_TOKENS = 96
_BATCHES_A_POOL = 16

Transcript = list[str]
"""A context's utterances, and last the reply."""
Batch = list[Transcript]


class Seq2SeqTask(SystemTask[Batch]):
    model: Seq2Seq

    def __init__(self, recipe: Seq2SeqRecipe, materials: Materials) -> None:
        self._recipe, self._device = recipe, materials.device
        self._train, held_out = (_dialogues(materials, split) for split in ("train", "valid"))
        rng = random.Random(0)
        self._validation = self._batched(rng.sample(held_out, min(len(held_out), recipe.validation_replies)), rng)
        self._labeller = Labeller(materials, EMOTIONS)
        self.model = Seq2Seq(materials.backbone, recipe).to(self._device)

    def batches(self) -> list[Batch]:
        rng = random.Random(self._recipe.seed)
        epochs = (self._batched(self._train, rng) for _ in range(self._recipe.epochs))
        return list(islice(chain.from_iterable(epochs), self._recipe.steps))

    def _losses(self, batch: Batch, emotion_dropout: float, offset: Tensor | None = None) -> Losses:
        def tensors(rows: Iterator[Sequence[object]]) -> tuple[Tensor, Tensor]:
            return padded([torch.tensor(row) for row in rows])

        tokens = self.model.format
        replies = [tokens.reply(dialogue[-1])[:_REPLY_TOKENS] for dialogue in batch]
        context, context_mask = tensors(tokens.context(dialogue[:-1]) for dialogue in batch)
        decoder_input, _ = tensors(tokens.decoder_input(reply[:-1]) for reply in replies)
        on_host = (context, context_mask[..., 0].contiguous(), decoder_input, *tensors(iter(replies)))
        inputs = PaddedBatch(*(tensor.to(self._device, non_blocking=True) for tensor in on_host))
        # Labelled as they come, since a run on a CPU reaches few of them.
        names = self._labeller.label([dialogue[-1] for dialogue in batch])
        labels = torch.tensor([LABELS.index(name) for name in names]).to(self._device, non_blocking=True)
        losses: Losses = self.model(inputs, with_dropout(one_hot(labels), emotion_dropout), offset)
        return losses

    def _batched(self, dialogues: Sequence[Transcript], rng: random.Random) -> list[Batch]:
        """Contexts of similar lengths waste little on padding."""
        size, shuffled = self._recipe.batch_size, rng.sample(dialogues, len(dialogues))
        batches: list[Batch] = []
        for start in range(0, len(shuffled), size * _BATCHES_A_POOL):
            pool = sorted(shuffled[start : start + size * _BATCHES_A_POOL], key=lambda said: sum(map(len, said[:-1])))
            batches += [pool[first : first + size] for first in range(0, len(pool), size)]
        return rng.sample(batches, len(batches))


def _dialogues(materials: Materials, split: str) -> list[Transcript]:
    conversations = map(empathetic.sound_utterances, empathetic.read_conversations(materials.corpora, split))
    dialogues = [said[:end] for said in conversations for end in range(2, len(said) + 1)]
    if not dialogues:
        raise TrainingError(f"The corpus's {split}.csv holds no reply. Use the corpus as it is published.")
    return dialogues
