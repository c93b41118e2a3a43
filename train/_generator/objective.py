"""What the three systems minimise, and how they are validated, on either architecture."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Generic

import torch
from torch import Tensor
from torch.nn import functional

from emotone.engine._emotions import LABELS
from emotone.train._generator.cvae import ConditionalVAE
from emotone.train._generator.network import Generator
from emotone.train._generator.systems import Losses
from emotone.train._loop import Batch
from emotone.train._papers.seq2seq import Seq2Seq
from emotone.train._recipe import SystemRecipe

_ACTIVE_VARIANCE = 0.01


class SystemTask(ABC, Generic[Batch]):
    model: Generator | Seq2Seq
    _recipe: SystemRecipe
    _validation: Sequence[Batch]

    @abstractmethod
    def _losses(self, batch: Batch, emotion_dropout: float, offset: Tensor | None = None) -> Losses: ...

    def loss(self, batch: Batch, progress: float) -> Tensor:
        """Equation 9, with the KL annealed. Its first few nats are free, so that the latent does not collapse."""
        recipe = self._recipe
        if isinstance(self.model.cvae, ConditionalVAE) and recipe.noise_annealing:
            # Under the whole noise from the start, a decoder learns to ignore the latent before it can read it.
            self.model.cvae.training_noise = min(1, progress / recipe.noise_annealing) ** 2
        reconstruction, words, conditioning = self._losses(batch, recipe.emotion_dropout)
        if recipe.system != "cvae":
            return (reconstruction + conditioning.emotion) / words
        floor = recipe.free_nats * len(conditioning.slot)
        kl = min(1, 0.1 + progress / recipe.kl_annealing) * conditioning.kl.clamp(min=floor)
        return (reconstruction + kl + recipe.bag_of_words_weight * conditioning.bag_of_words) / words

    def validate(self) -> dict[str, float]:
        """The KL and MEED's emotion loss are in nats a reply, and the other losses in nats a token."""
        results = [self._losses(batch, emotion_dropout=0) for batch in self._validation]
        conditionings = [result.conditioning for result in results]
        sizes, words = (
            [len(conditioning.slot) for conditioning in conditionings],
            sum(result.words for result in results),
        )
        reconstruction = sum(float(result.reconstruction) for result in results) / words
        figures = {"loss": reconstruction, "reconstruction": reconstruction}
        if self._recipe.system == "plain":
            return figures
        if self._recipe.system == "meed":
            return figures | {
                "emotion": sum(float(conditioning.emotion) for conditioning in conditionings) / sum(sizes)
            }

        kl = sum(float(conditioning.kl) for conditioning in conditionings) / sum(sizes)
        # Only the offsets move: a whole latent would bring its prior's context and emotion along, and so do worse
        # even if it knew nothing of its reply. They move by half the set, since neighbours often share a message.
        strangers = torch.split(
            torch.cat([conditioning.offset for conditioning in conditionings]).roll(sum(sizes) // 2, 0), sizes
        )
        shuffled = [self._losses(batch, 0, offset) for batch, offset in zip(self._validation, strangers, strict=True)]
        return figures | {
            "loss": reconstruction + max(kl, self._recipe.free_nats) * sum(sizes) / words,
            "reconstruction_shuffled": sum(float(result.reconstruction) for result in shuffled) / words,
            "kl": kl,
            "active_units": active_units(torch.cat([conditioning.shift for conditioning in conditionings])),
            "bag_of_words": sum(float(conditioning.bag_of_words) for conditioning in conditionings) / words,
        }


def active_units(shifts: Tensor) -> int:
    """The units that vary with the reply. Measured from the prior, since what the context moves is no use of them."""
    return int((shifts.var(0, correction=0) > _ACTIVE_VARIANCE).sum())


def one_hot(labels: Tensor) -> Tensor:
    return functional.one_hot(labels, len(LABELS)).float()


def with_dropout(emotions: Tensor, share: float) -> Tensor:
    """That share of the replies is learnt without an emotion."""
    return emotions * (torch.rand(len(emotions), 1, device=emotions.device) >= share)
