"""The conditional VAE of the CVAE-Transformer paper (sections IV-C and IV-D), apart from any particular decoder."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

_POOLING_HEADS = 4


class Gaussian(NamedTuple):
    """A Gaussian with a diagonal covariance."""

    mean: Tensor
    log_variance: Tensor

    def sample(self, noise: Tensor) -> Tensor:
        """The reparameterisation trick."""
        return self.mean + noise * (0.5 * self.log_variance).exp()

    def offset_of(self, value: Tensor) -> Tensor:
        """The noise with which `sample` gives this value."""
        return (value - self.mean) * (-0.5 * self.log_variance).exp()

    def kl_from(self, other: "Gaussian") -> Tensor:
        """KL(self || other) in nats, for each row: the first term of equation 8."""
        log_ratio = self.log_variance - other.log_variance
        distance = (self.mean - other.mean).square() / other.log_variance.exp()
        return 0.5 * (log_ratio.exp() + distance - log_ratio - 1).sum(-1)


class AttentionPooling(nn.Module):
    """Multi-head attention with one learnt query: it reduces a sequence to one narrow vector."""

    def __init__(self, hidden: int, width: int) -> None:
        super().__init__()
        self.values = nn.Linear(hidden, width)
        self.scores = nn.Linear(width, _POOLING_HEADS)

    def forward(self, states: Tensor, mask: Tensor | None = None) -> Tensor:
        values = self.values(functional.layer_norm(states, (self.values.in_features,)))
        scores = self.scores(values.tanh())
        if mask is not None:
            scores = scores.masked_fill(~mask.unsqueeze(-1), float("-inf"))
        weights = scores.softmax(dim=1).repeat(1, 1, self.values.out_features // _POOLING_HEADS)
        pooled: Tensor = (weights * values).sum(dim=1).tanh()
        return pooled


class GaussianNetwork(nn.Module):
    """Three layers with tanh (section V-A) that give a mean and a log-variance: the prior or recognition network."""

    def __init__(self, inputs: int, width: int, latent: int) -> None:
        super().__init__()
        output = nn.Linear(width, 2 * latent)
        # Both networks start as the unit Gaussian, so the KL starts at zero.
        nn.init.zeros_(output.weight)
        nn.init.zeros_(output.bias)
        self.layers = nn.Sequential(nn.Linear(inputs, width), nn.Tanh(), nn.Linear(width, width), nn.Tanh(), output)

    def forward(self, inputs: Tensor) -> Gaussian:
        return Gaussian(*self.layers(inputs).float().chunk(2, dim=-1))


class ConditionalVAE(nn.Module):
    """Fills the reply's slot from the context, an emotion and a latent.

    An emotion is a mix over the labels: one-hot in training, a blend when serving, and all zeros for none.
    """

    def __init__(self, emotion_embeddings: Tensor, width: int, latent: int, *, normalise: bool = False) -> None:
        super().__init__()
        labels, hidden = emotion_embeddings.shape
        self.latent, self._normalise = latent, normalise
        self.training_noise = 1.0
        """Scales the posterior's noise in training. Near zero, this is a plain autoencoder."""
        self.emotion_embeddings = nn.Parameter(emotion_embeddings)
        self.emotion_features = nn.Parameter(torch.randn(labels, width) * 0.5)
        self.context_pooling = AttentionPooling(hidden, width)
        self.reply_pooling = AttentionPooling(hidden, width)
        self.prior = GaussianNetwork(2 * width, width, latent)
        self.recognition = GaussianNetwork(3 * width, width, latent)
        self.mixer = nn.Linear(latent + 2 * width, width)
        self.to_slot = nn.Linear(width, hidden, bias=False)
        self.to_words = nn.Linear(width, hidden)
        nn.init.zeros_(self.to_slot.weight)

    def condition(self, context: Tensor, emotion: Tensor, mask: Tensor | None = None) -> Tensor:
        """c, of equation 7: the emotion joined with the pooled context."""
        return torch.cat([emotion @ self.emotion_features, self.context_pooling(context, mask)], dim=-1)

    def posterior(self, condition: Tensor, reply: Tensor, mask: Tensor) -> Gaussian:
        """q(z | X, c), which sees the reply's states."""
        if self._normalise:  # What all tokens share would saturate the tanh, and every reply would look alike.
            reply = reply - reply[mask].mean(0)
        posterior: Gaussian = self.recognition(torch.cat([condition, self.reply_pooling(reply, mask)], dim=-1))
        return posterior

    def slot(self, latent: Tensor, condition: Tensor, emotion: Tensor) -> Tensor:
        """What is added to the embeddings of the slot's two positions."""
        return torch.stack([emotion @ self.emotion_embeddings, self.to_slot(self._mix(latent, condition))], dim=1)

    def bag_of_words(self, latent: Tensor, condition: Tensor, word_embeddings: Tensor) -> Tensor:
        """Logits for the reply's words in any order. Their loss (equation 9) keeps the latent in use."""
        return functional.linear(self.to_words(self._mix(latent, condition)), word_embeddings)

    def forward(self, context: Tensor, emotion: Tensor, noise: Tensor, mask: Tensor | None = None) -> Tensor:
        """Serving: with no reply to recognise, the latent comes from the prior."""
        condition = self.condition(context, emotion, mask)
        return self.slot(self.prior(condition).sample(noise), condition, emotion)

    def _mix(self, latent: Tensor, condition: Tensor) -> Tensor:
        mixed = self.mixer(torch.cat([latent, condition], dim=-1))
        # The bag of words pushes every unit to saturate, just to learn which words are common. No latent gets through.
        return torch.tanh(functional.layer_norm(mixed, (self.mixer.out_features,)) if self._normalise else mixed)
