"""The paper's three systems (section V-B) differ only in what fills the reply's slot, so any decoder can be each."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from emotone.train._generator.cvae import AttentionPooling, ConditionalVAE, Gaussian
from emotone.train._recipe import SystemRecipe


class Plain(nn.Module):
    """The plain Transformer: its slot stays empty."""

    def forward(self, context: Tensor, emotion: Tensor, noise: Tensor, mask: Tensor | None = None) -> Tensor:
        return torch.stack([_nothing_of(emotion, noise) * context[:, 0]] * 2, dim=1)


class Meed(nn.Module):
    """MEED: the encoder predicts the reply's emotion, and the decoder gets that prediction. It takes no target."""

    def __init__(self, emotion_embeddings: Tensor, width: int) -> None:
        super().__init__()
        labels, hidden = emotion_embeddings.shape
        self.emotion_embeddings = nn.Parameter(emotion_embeddings)
        self.context_pooling = AttentionPooling(hidden, width)
        self.to_emotion = nn.Linear(width, labels)

    def predict(self, context: Tensor, mask: Tensor | None = None) -> Tensor:
        logits: Tensor = self.to_emotion(self.context_pooling(context, mask))
        return logits.float()

    def slot(self, logits: Tensor) -> Tensor:
        embedded = logits.softmax(-1) @ self.emotion_embeddings
        return torch.stack([embedded, torch.zeros_like(embedded)], dim=1)

    def forward(self, context: Tensor, emotion: Tensor, noise: Tensor, mask: Tensor | None = None) -> Tensor:
        return self.slot(self.predict(context, mask) + _nothing_of(emotion, noise))


System = Plain | Meed | ConditionalVAE


def make_system(recipe: SystemRecipe, emotion_embeddings: Tensor) -> System:
    if recipe.system == "cvae":
        return ConditionalVAE(emotion_embeddings, recipe.width, recipe.latent, normalise=recipe.normalise)
    return Meed(emotion_embeddings, recipe.width) if recipe.system == "meed" else Plain()


class Evidence(NamedTuple):
    """What a system may see in training, with a row for each reply."""

    context: Tensor
    context_mask: Tensor
    emotion: Tensor
    reply: Callable[[], Tensor]
    """The reply's states, which only the CVAE asks for."""
    words: Tensor
    word_mask: Tensor
    head: Tensor
    """The decoder's output embeddings."""


class Conditioning(NamedTuple):
    """The slots, and the losses beside reconstruction: in nats, summed over the replies."""

    slot: Tensor
    kl: Tensor
    bag_of_words: Tensor
    emotion: Tensor
    offset: Tensor
    shift: Tensor
    """The latent, and the posterior's mean: both from the prior's mean, in the prior's standard deviations."""


class Losses(NamedTuple):
    reconstruction: Tensor
    words: int
    conditioning: Conditioning


def condition(system: System, seen: Evidence, offset: Tensor | None = None) -> Conditioning:
    """Fill the slots as in training. Given an `offset`, the latent is the prior's at that offset."""
    zero, no_units = seen.emotion.new_zeros(()), seen.emotion[:, :0]
    if isinstance(system, Plain):
        return Conditioning(system(seen.context, seen.emotion, no_units), zero, zero, zero, no_units, no_units)
    if isinstance(system, Meed):
        logits = system.predict(seen.context, seen.context_mask)
        surprise = functional.cross_entropy(logits, seen.emotion, reduction="sum")
        return Conditioning(system.slot(logits), zero, zero, surprise, no_units, no_units)
    condition = system.condition(seen.context, seen.emotion, seen.context_mask)
    prior: Gaussian = system.prior(condition)
    posterior = system.posterior(condition, seen.reply(), seen.word_mask)
    noise = torch.randn_like(posterior.mean) * (system.training_noise if system.training else 1)
    latent = posterior.sample(noise) if offset is None else prior.sample(offset)
    bag = system.bag_of_words(latent, condition, seen.head).float().log_softmax(-1)
    return Conditioning(
        slot=system.slot(latent, condition, seen.emotion),
        kl=posterior.kl_from(prior).sum(),
        bag_of_words=-bag.gather(-1, seen.words)[seen.word_mask].sum(),
        emotion=zero,
        offset=prior.offset_of(latent),
        shift=prior.offset_of(posterior.mean),
    )


def _nothing_of(emotion: Tensor, noise: Tensor) -> Tensor:
    """Zeros that depend on both. Export drops an unused input, and the engine gives every system all three."""
    return 0 * (emotion.sum(-1, keepdim=True) + noise.sum(-1, keepdim=True))
