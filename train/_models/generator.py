"""The generator: a pretrained decoder that is its own encoder, steered through a slot that the CVAE fills."""

from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from emotone.engine._emotions import LABELS
from emotone.engine._inference.prompt import PromptFormat
from emotone.train._models.adapter import adapted_backbone
from emotone.train._models.cvae import ConditionalVAE, Gaussian
from emotone.train._models.packing import PackedBatch
from emotone.train._recipe import GeneratorRecipe


class Losses(NamedTuple):
    """The three terms of equation 9, in nats, summed over a batch's replies."""

    reconstruction: Tensor
    kl: Tensor
    bag_of_words: Tensor


class Generator(nn.Module):
    def __init__(self, backbone: Path, recipe: GeneratorRecipe, dtype: torch.dtype = torch.float32) -> None:
        super().__init__()
        self.format = PromptFormat(backbone / "tokenizer.json")
        self.backbone = adapted_backbone(backbone, recipe, dtype)
        # The slot's token plus an emotion's embedding starts out as that emotion's word, which the backbone knows.
        words = torch.stack([self.word_embeddings[self.format.encode(f" {label}")].float().mean(0) for label in LABELS])
        self.cvae = ConditionalVAE(words - self.word_embeddings[self.format.slot[0]], recipe.width, recipe.latent)

    @property
    def word_embeddings(self) -> Tensor:
        """The backbone's embeddings, which are also its output head."""
        return self.backbone.get_parameter("embed_tokens.weight")

    def forward(self, batch: PackedBatch, emotion: Tensor) -> Losses:
        history = self.backbone(
            batch.history_ids[None], self._bias(batch.history_mask), batch.history_positions[None], use_cache=True
        )
        context = history.last_hidden_state[0, batch.context_indices]
        condition = self.cvae.condition(context.float(), emotion, batch.context_mask)
        prior: Gaussian = self.cvae.prior(condition)
        posterior = self.cvae.posterior(condition, self.word_embeddings[batch.words].float(), batch.word_mask)
        latent = posterior.sample(torch.randn_like(posterior.mean))

        inputs = self.word_embeddings[batch.reply_ids]
        inputs[batch.is_slot] += self.cvae.slot(latent, condition, emotion).flatten(0, 1).to(inputs.dtype)
        hidden = self.backbone(
            inputs_embeds=inputs[None],
            attention_mask=self._bias(batch.reply_mask),
            position_ids=batch.reply_positions[None],
            past_key_values=history.past_key_values,
        ).last_hidden_state[0]

        logits = functional.linear(hidden[batch.predicts_word], self.word_embeddings)
        bag = self.cvae.bag_of_words(latent, condition, self.word_embeddings).float().log_softmax(-1)
        return Losses(
            reconstruction=functional.cross_entropy(logits.float(), batch.words[batch.word_mask], reduction="sum"),
            kl=posterior.kl_from(prior).sum(),
            bag_of_words=-bag.gather(-1, batch.words)[batch.word_mask].sum(),
        )

    def _bias(self, visible: Tensor) -> Tensor:
        return torch.where(visible, 0, float("-inf")).to(self.word_embeddings.dtype)[None, None]
