"""Trains the generator on a curriculum of chats."""

import math
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from torch import Tensor

from emotone.engine._model.decoding.job import REPLY_TOKENS
from emotone.engine._model.family import Steering
from emotone.engine._model.prompt import PromptFormat
from emotone.train._corpora.voice import Answer, Chat
from emotone.train._generator.curricula import Curriculum
from emotone.train._generator.network import Generator
from emotone.train._generator.objective import SystemTask, with_dropout
from emotone.train._generator.packing import PACKED, EncodedChat, EncodedReply
from emotone.train._generator.systems import Losses
from emotone.train._loop import fastest_dtype
from emotone.train._materials import Materials
from emotone.train._recipe import DecoderRecipe

_CONTEXT_TOKENS = 768
"""Fewer than in serving, since a batch's masks grow with the square of its histories."""

Batch = list[EncodedChat]


class GeneratorTask(SystemTask[Batch]):
    model: Generator

    def __init__(self, recipe: DecoderRecipe, materials: Materials, curriculum: Curriculum) -> None:
        self._recipe, self._device = recipe, materials.device
        self.model = Generator(materials.backbone, recipe, fastest_dtype(self._device)).to(self._device)
        self.model.backbone.set_attn_implementation(PACKED if self._device.type == "cpu" else "sdpa")
        self._batches = list(islice(chain.from_iterable(map(self._batched, curriculum.passes)), recipe.steps))
        enough = math.ceil(recipe.validation_replies / recipe.batch_size)
        self._validation = list(islice(self._batched(curriculum.held_out), enough))

    def batches(self) -> list[Batch]:
        return self._batches

    def _losses(self, batch: Batch, emotion_dropout: float, offset: Tensor | None = None) -> Losses:
        packed = self.model.pack(batch)
        losses: Losses = self.model(packed, with_dropout(packed.emotions, emotion_dropout), offset)
        return losses

    def _batched(self, chats: Iterable[Chat]) -> Iterator[Batch]:
        batch: Batch = []
        # Piece by piece, since attention over the whole of a long chat would not fit in memory.
        for piece in chain.from_iterable(encoded(self.model.format, chat.answers()) for chat in chats):
            batch.append(piece)
            if sum(len(each.replies) for each in batch) >= self._recipe.batch_size:
                yield batch
                batch = []
        if batch:
            yield batch


def encoded(prompts: PromptFormat, answers: Iterable[Answer]) -> Iterator[EncodedChat]:
    """Replies, each to a request and in its target. Neighbours share a history for as long as their prompts do."""
    history: list[int] = []
    replies: list[EncodedReply] = []
    for request, text, cues in answers:
        prompt = prompts.prompt(request, _CONTEXT_TOKENS)
        if prompt.ids[: len(history)] != history:
            yield EncodedChat(history, replies)
            replies = []
        history = prompt.ids
        ids = [*prompts.encode(text), prompts.end][:REPLY_TOKENS]
        replies.append(EncodedReply(prompt, Steering(request.target).mix, prompts.slot(request.target, cues), ids))
    if replies:
        yield EncodedChat(history, replies)
