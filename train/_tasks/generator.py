"""Trains the generator on a curriculum of chats."""

import math
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from torch import Tensor

from emotone.engine._emotions import LABELS
from emotone.engine._options import InferenceOptions
from emotone.train._corpora.voice import Chat
from emotone.train._loop import fastest_dtype
from emotone.train._materials import Materials
from emotone.train._models.attention import PACKED
from emotone.train._models.generator import Generator
from emotone.train._models.packing import EncodedChat, EncodedReply, PackedBatch
from emotone.train._models.systems import Losses
from emotone.train._recipe import SystemRecipe
from emotone.train._tasks.curricula import Curriculum
from emotone.train._tasks.objective import SystemTask, emotion_mix

_REPLY_TOKENS = 96

Batch = list[EncodedChat]


class GeneratorTask(SystemTask[Batch]):
    model: Generator

    def __init__(self, recipe: SystemRecipe, materials: Materials, curriculum: Curriculum) -> None:
        self._recipe, self._device = recipe, materials.device
        self.model = Generator(materials.backbone, recipe, fastest_dtype(self._device)).to(self._device)
        self.model.backbone.set_attn_implementation(PACKED if self._device.type == "cpu" else "sdpa")
        self._batches = list(islice(chain.from_iterable(map(self._batched, curriculum.passes)), recipe.steps))
        enough = math.ceil(recipe.validation_replies / recipe.batch_size)
        self._validation = list(islice(self._batched(curriculum.held_out), enough))

    def batches(self) -> list[Batch]:
        return self._batches

    def _losses(self, batch: Batch, emotion_dropout: float, offset: Tensor | None = None) -> Losses:
        packed = PackedBatch(batch, self.model.format.slot, self._device)
        losses: Losses = self.model(packed, emotion_mix(packed.labels, emotion_dropout), offset)
        return losses

    def _batched(self, chats: Iterable[Chat]) -> Iterator[Batch]:
        batch: Batch = []
        # Piece by piece, since attention over the whole of a long chat would not fit in memory.
        for piece in chain.from_iterable(map(self._encoded, chats)):
            batch.append(piece)
            if sum(len(encoded.replies) for encoded in batch) >= self._recipe.batch_size:
                yield batch
                batch = []
        if batch:
            yield batch

    def _encoded(self, chat: Chat) -> Iterator[EncodedChat]:
        """A chat as one shared history, or as several where serving would trim it."""
        prompts = self.model.format
        history: list[int] = []
        replies: list[EncodedReply] = []
        for turns, exchange in chat.walk():
            prompt, newest_turn = prompts.prompt(turns, InferenceOptions.context_tokens)
            if prompt[: len(history)] != history:
                yield EncodedChat(history, replies)
                replies = []
            history = prompt
            for label, text in exchange.replies.items():
                ids = [*prompts.encode(text), prompts.end][:_REPLY_TOKENS]
                replies.append(EncodedReply(len(prompt), newest_turn, LABELS.index(label), ids))
        yield EncodedChat(history, replies)
