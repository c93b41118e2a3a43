"""Trains the generator: once on the warm-up data, then for some epochs on the voice."""

import math
import random
from collections.abc import Iterator, Sequence
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

from emotone.engine._emotions import LABELS
from emotone.engine._errors import TrainingError
from emotone.engine._options import InferenceOptions
from emotone.train._corpora import voice
from emotone.train._corpora.voice import Chat
from emotone.train._loop import fastest_dtype
from emotone.train._models.generator import Generator, Losses
from emotone.train._models.packing import EncodedChat, EncodedReply, PackedBatch
from emotone.train._recipe import GeneratorRecipe

_STITCHED_SHARE = 0.3
_LONGEST_STITCHED = 4
_REPLY_TOKENS = 96

Batch = list[EncodedChat]


class GeneratorTask:
    def __init__(self, recipe: GeneratorRecipe, backbone: Path, corpus: Sequence[Chat], device: torch.device) -> None:
        self._recipe, self._device = recipe, device
        names = recipe.dialogues or [name for name in voice.training_names() if name not in recipe.warm_up_dialogues]
        self._chats, held_out = voice.split(voice.read_chats(names))
        if not self._chats or not held_out:
            raise TrainingError("There are too few dialogues to hold some out for validation. Give at least 100.")
        self._warm_up = [*corpus, *voice.read_chats(recipe.warm_up_dialogues)]
        self.model = Generator(backbone, recipe, fastest_dtype(device)).to(device)
        random.Random(0).shuffle(held_out)
        self._validation = list(self._batched(held_out))[: math.ceil(recipe.validation_replies / recipe.batch_size)]

    def batches(self) -> list[Batch]:
        rng = random.Random(self._recipe.seed)
        batches = list(self._batched(rng.sample(self._warm_up, len(self._warm_up))))
        for _ in range(self._recipe.epochs):
            batches += self._batched(_stitched(rng.sample(self._chats, len(self._chats)), rng))
        return batches

    def loss(self, batch: Batch, progress: float) -> Tensor:
        """Equation 9, with the KL annealed. Its first few nats are free, so that the latent does not collapse."""
        recipe = self._recipe
        losses, replies, words = self._losses(batch, recipe.emotion_dropout)
        kl = min(1, 0.1 + progress / recipe.kl_annealing) * losses.kl.clamp(min=recipe.free_nats * replies)
        return (losses.reconstruction + kl + recipe.bag_of_words_weight * losses.bag_of_words) / words

    def validate(self) -> dict[str, float]:
        totals = torch.zeros(5)
        for batch in self._validation:
            losses, *counts = self._losses(batch, emotion_dropout=0)
            totals += torch.tensor([*map(float, losses), *counts])
        reconstruction, kl, bag_of_words, replies, words = totals.tolist()
        return {
            "loss": (reconstruction + max(kl, self._recipe.free_nats * replies)) / words,
            "reconstruction": reconstruction / words,
            "kl": kl / replies,
            "bag_of_words": bag_of_words / words,
        }

    def _losses(self, batch: Batch, emotion_dropout: float) -> tuple[Losses, int, int]:
        packed = PackedBatch(batch, self.model.format.slot, self._device)
        # Replies learnt without their emotion give guidance something to push away from.
        kept = torch.rand(len(packed.labels), 1, device=self._device) >= emotion_dropout
        emotion = functional.one_hot(packed.labels, len(LABELS)).float() * kept
        return self.model(packed, emotion), len(packed.labels), int(packed.word_mask.sum())

    def _batched(self, chats: Sequence[Chat]) -> Iterator[Batch]:
        batch: Batch = []
        for chat in chats:
            batch += self._encoded(chat)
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


def _stitched(chats: Sequence[Chat], rng: random.Random) -> list[Chat]:
    """Joins some lone exchanges onto the chat before, since people change the subject without warning."""
    joined: list[Chat] = []
    for chat in chats:
        if (
            joined
            and len(joined[-1].exchanges) < _LONGEST_STITCHED
            and len(chat.exchanges) == 1
            and rng.random() < _STITCHED_SHARE
        ):
            *earlier, last = joined[-1].exchanges
            # The history's last reply is in any emotion, as it is when someone has set a target.
            last = last.model_copy(update={"natural": rng.choice(list(last.replies))})
            joined[-1] = Chat(exchanges=[*earlier, last, *chat.exchanges])
        else:
            joined.append(chat)
    return joined
