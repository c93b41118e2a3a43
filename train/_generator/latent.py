"""Teaches a CVAE, before its run, to tell the decoder how a reply opens. A short run would never learn to.

The context foretells a reply's opening least, so that is where a latent has most to say.
"""

import math
import random
from collections.abc import Callable

import torch
from torch import Tensor, nn

from emotone.engine._emotions import LABELS
from emotone.engine._errors import TrainingError
from emotone.engine._model.options import InferenceOptions
from emotone.engine._protocol import Request, Turn
from emotone.train._corpora import empathetic
from emotone.train._corpora.sources import Corpora
from emotone.train._generator.cvae import ConditionalVAE, Gaussian
from emotone.train._generator.network import Generator
from emotone.train._generator.objective import one_hot
from emotone.train._generator.packing import EncodedChat, EncodedReply, padded
from emotone.train._loop import mixed_precision
from emotone.train._recipe import GeneratorRecipe

_BATCH = 48
_LEARNING_RATE = 2e-3
_DECODED_SHARE = 0.07
"""A step through the backbone costs fifty times as much as one without it."""
_NATS_AT_STAKE = 50
"""What it costs, against the KL, to miss the embedding altogether."""


def prime_latent(model: nn.Module, recipe: GeneratorRecipe, corpora: Corpora) -> None:
    if not (isinstance(model, Generator) and isinstance(cvae := model.cvae, ConditionalVAE)):
        raise TrainingError(f'The system "{recipe.system}" has no latent. Remove latent_replies from the recipe.')
    conversations = list(map(empathetic.sound_utterances, empathetic.read_conversations(corpora, "train")))
    messages = [said[0] for said in conversations if said]
    replies = [[*model.format.encode(text), model.format.end] for said in conversations for text in said[1::2]]
    rng, steps = random.Random(recipe.seed), math.ceil(recipe.latent_replies / _BATCH)

    def embedding_loss(progress: float) -> Tensor:
        words, mask = padded([torch.tensor(ids) for ids in rng.choices(replies, k=_BATCH)])
        return _embedding_loss(cvae, model.word_embeddings[words].float(), mask.to(model.head.device), progress)

    def decoder_loss(progress: float) -> Tensor:
        """The replies share a stranger's message, so they are cheap, and only the latent can foretell them."""
        prompt = model.format.prompt(Request((Turn("user", rng.choice(messages)),)), InferenceOptions.context_tokens)
        drawn, slot = rng.choices(replies, k=_BATCH), model.format.slot(None)
        encoded = [EncodedReply(prompt, {rng.choice(LABELS): 1}, slot, ids) for ids in drawn]
        batch = model.pack([EncodedChat(prompt.ids, encoded)], opening=1)
        with mixed_precision(model.head.device):
            reconstruction, words, _ = model(batch, batch.emotions)
        loss: Tensor = reconstruction / words
        return loss

    _minimise(embedding_loss, list(cvae.parameters()), steps)
    # Were the rest to learn here too, the latent would collapse before the decoder could read it.
    _minimise(decoder_loss, list(cvae.to_slot.parameters()), math.ceil(steps * _DECODED_SHARE))


def _embedding_loss(cvae: ConditionalVAE, words: Tensor, mask: Tensor, progress: float) -> Tensor:
    """The slot is to hold the first word's embedding. The context and the emotion are noise, for it to ignore."""
    first = words[:, 0] - words[:, 0].mean(0)
    emotion = one_hot(torch.randint(len(LABELS), (len(words),), device=words.device))
    condition = cvae.condition(torch.randn_like(words[:, :1]), emotion)
    prior: Gaussian = cvae.prior(condition)
    posterior = cvae.posterior(condition, words, mask)
    latent = posterior.sample(torch.randn_like(posterior.mean) * min(1, 2 * progress))
    missed = (cvae.slot(latent, condition, emotion)[:, 1] - first).square().sum() / first.square().sum()
    return _NATS_AT_STAKE * missed + progress * posterior.kl_from(prior).mean()


def _minimise(loss: Callable[[float], Tensor], parameters: list[nn.Parameter], steps: int) -> None:
    optimizer = torch.optim.AdamW(parameters, betas=(0.9, 0.98), fused=True)
    for step in range(steps):
        optimizer.param_groups[0]["lr"] = _LEARNING_RATE * (1 - step / steps)
        torch.autograd.backward(loss(step / steps), inputs=parameters)
        optimizer.step()
        optimizer.zero_grad()
