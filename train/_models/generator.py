"""The generator: a pretrained decoder that is its own encoder, steered through a slot that the CVAE fills."""

from pathlib import Path

import torch
from safetensors import safe_open
from torch import Tensor, nn
from torch.nn import functional
from transformers import DynamicCache

from emotone.engine._emotions import LABELS
from emotone.engine._errors import TrainingError
from emotone.engine._inference.backbone import tensor_files
from emotone.engine._inference.probes import middle_layer
from emotone.engine._inference.prompt import PromptFormat
from emotone.train._models.adapter import adapted_backbone
from emotone.train._models.packing import PackedBatch
from emotone.train._models.systems import Evidence, Losses, Steering, make_system, steer
from emotone.train._recipe import SystemRecipe

_HEAD = "lm_head.weight"


class Generator(nn.Module):
    untied_head: Tensor | None

    def __init__(self, backbone: Path, recipe: SystemRecipe, dtype: torch.dtype = torch.float32) -> None:
        super().__init__()
        self.format = PromptFormat(backbone / "tokenizer.json")
        self.backbone = adapted_backbone(backbone, recipe, dtype)
        tied = self.backbone.config.tie_word_embeddings
        self.register_buffer("untied_head", None if tied else _read_head(backbone).to(dtype), persistent=False)
        # The slot's token plus an emotion's embedding starts out as that emotion's word, which the backbone knows.
        words = torch.stack([self.word_embeddings[self.format.encode(f" {label}")].float().mean(0) for label in LABELS])
        self.cvae = make_system(recipe, words - self.word_embeddings[self.format.slot[0]])

    @property
    def word_embeddings(self) -> Tensor:
        return self.backbone.get_parameter("embed_tokens.weight")

    @property
    def head(self) -> Tensor:
        return self.word_embeddings if self.untied_head is None else self.untied_head

    def forward(self, batch: PackedBatch, emotion: Tensor, offset: Tensor | None = None) -> Losses:
        surprises, steering = self._surprises(batch, emotion, offset)
        return Losses(surprises.sum(), len(surprises), steering)

    def likelihoods(self, batch: PackedBatch, emotion: Tensor) -> Tensor:
        """Each reply's mean log-probability a token. The latent is the prior's mean, which knows nothing of it."""
        surprises, _ = self._surprises(batch, emotion, offset=emotion.new_zeros(len(emotion), 1))
        rows = surprises.new_zeros(batch.word_mask.shape).masked_scatter(batch.word_mask, surprises)
        return -rows.sum(-1) / batch.word_mask.sum(-1)

    def prompt_states(self, batch: PackedBatch) -> Tensor:
        """For each reply, the hidden state that ends its prompt."""
        context = self._context(batch, DynamicCache())
        return context[torch.arange(len(context)), batch.context_mask.sum(-1) - 1]

    def middle_states(self, batch: PackedBatch, emotion: Tensor) -> tuple[Tensor, ...]:
        """For each reply, the middle layer's state at each token before its end. The latent is the prior's mean."""
        states, cache, _ = self._reply_inputs(batch, emotion, offset=emotion.new_zeros(len(emotion), 1))
        rotations = self.backbone.get_submodule("rotary_emb")(states, batch.reply_positions[None])
        bias, layers = self._bias(batch.reply_mask), list(self.backbone.get_submodule("layers").children())
        for layer in layers[: middle_layer(len(layers))]:
            states = layer(states, attention_mask=bias, position_embeddings=rotations, past_key_values=cache)
        return torch.split(states[0, ~batch.is_slot].float(), (batch.word_mask.sum(-1) - 1).tolist())

    def _surprises(self, batch: PackedBatch, emotion: Tensor, offset: Tensor | None) -> tuple[Tensor, Steering]:
        """The cross-entropy of every reply's tokens, end to end."""
        inputs, cache, steering = self._reply_inputs(batch, emotion, offset)
        hidden = self.backbone(
            inputs_embeds=inputs,
            attention_mask=self._bias(batch.reply_mask),
            position_ids=batch.reply_positions[None],
            past_key_values=cache,
        ).last_hidden_state[0]
        logits = functional.linear(hidden[batch.predicts_word], self.head)
        return functional.cross_entropy(logits.float(), batch.targets, reduction="none"), steering

    def _reply_inputs(
        self, batch: PackedBatch, emotion: Tensor, offset: Tensor | None
    ) -> tuple[Tensor, DynamicCache, Steering]:
        """The replies' embeddings, with their slots filled, and the cache of their histories."""
        cache = DynamicCache()  # The backbone's own might keep only a window of the packed histories.
        seen = Evidence(
            context=self._context(batch, cache),
            context_mask=batch.context_mask,
            emotion=emotion,
            reply=lambda: self.word_embeddings[batch.words].float(),
            words=batch.words,
            word_mask=batch.word_mask,
            head=self.head,
        )
        steering = steer(self.cvae, seen, offset)
        inputs = self.word_embeddings[batch.reply_ids]
        inputs[batch.is_slot] += steering.slot.flatten(0, 1).to(inputs.dtype)
        return inputs[None], cache, steering

    def _context(self, batch: PackedBatch, cache: DynamicCache) -> Tensor:
        """For each reply, the hidden states of the turn that it answers."""
        history: Tensor = self.backbone(
            batch.history_ids[None], self._bias(batch.history_mask), batch.history_positions[None], cache
        ).last_hidden_state
        return history[0, batch.context_indices].float()

    def _bias(self, visible: Tensor) -> Tensor:
        return torch.where(visible, 0, float("-inf")).to(self.word_embeddings.dtype)[None, None]


def _read_head(backbone: Path) -> Tensor:
    if not (path := tensor_files(backbone).get(_HEAD)):
        raise TrainingError(f"{backbone} has no {_HEAD}, so it cannot write. Choose a causal language model.")
    with safe_open(path, "pt") as file:
        head: Tensor = file.get_tensor(_HEAD)
    return head
