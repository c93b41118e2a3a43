"""The generator: a pretrained decoder that is its own encoder, steered through a slot that the CVAE fills."""

from collections.abc import Sequence
from copy import deepcopy
from pathlib import Path

import torch
from safetensors import safe_open
from torch import Tensor, nn
from torch.nn import functional
from transformers import DynamicCache

from emotone.engine._emotions import LABELS
from emotone.engine._errors import TrainingError
from emotone.engine._model.backbone import tensor_files
from emotone.engine._model.decoding.probes import middle_layer
from emotone.engine._model.prompt import PromptFormat
from emotone.train._adapter import adapted_backbone, set_strength
from emotone.train._generator.packing import EncodedChat, PackedBatch
from emotone.train._generator.systems import Evidence, Losses, condition, make_system
from emotone.train._recipe import DecoderRecipe

_HEAD = "lm_head.weight"


class Generator(nn.Module):
    untied_head: Tensor | None

    def __init__(self, backbone: Path, recipe: DecoderRecipe, dtype: torch.dtype = torch.float32) -> None:
        super().__init__()
        self.format = PromptFormat(backbone / "tokenizer.json", recipe)
        self._dial, self._first_layer = recipe.dial, recipe.first_adapted_layer
        self.backbone = adapted_backbone(backbone, recipe, dtype, self._first_layer)
        self._middle = middle_layer(self.backbone.config.num_hidden_layers)
        tied = self.backbone.config.tie_word_embeddings
        self.register_buffer("untied_head", None if tied else _read_head(backbone).to(dtype), persistent=False)
        # The slot starts out as the emotion's word, which the backbone knows. A dial's slot spells it out already.
        words = torch.stack([self.word_embeddings[self.format.encode(f" {label}")].float().mean(0) for label in LABELS])
        self.cvae = make_system(recipe, (words - self.word_embeddings[self.format.gap]) * (not recipe.dial))
        # Under a dial the system prompt's cache never changes, so it is computed once.
        self._system = self.format.system() if recipe.dial else []
        self._shared_ids: Sequence[int] = []
        self._shared_cache = DynamicCache()  # The backbone's own might keep only a window of the histories.

    def pack(self, chats: Sequence[EncodedChat], opening: int | None = None, shared: Sequence[int] = ()) -> PackedBatch:
        """`shared` starts every history, and is read only once. No gradient may need to pass through it."""
        return PackedBatch(chats, shared or self._system, self.head.device, opening)

    @property
    def word_embeddings(self) -> Tensor:
        return self.backbone.get_parameter("embed_tokens.weight")

    @property
    def head(self) -> Tensor:
        return self.word_embeddings if self.untied_head is None else self.untied_head

    def forward(self, batch: PackedBatch, emotion: Tensor, offset: Tensor | None = None) -> Losses:
        layers, cache = self._read(batch)
        seen = Evidence(
            context=layers[-1][0, batch.context_indices].float(),
            context_mask=batch.context_mask,
            emotion=emotion,
            reply=lambda: self.word_embeddings[batch.words].float(),
            words=batch.words,
            word_mask=batch.word_mask,
            head=self.head,
        )
        conditioning = condition(self.cvae, seen, offset)
        states = self._write(batch, conditioning.slot, cache, self.backbone.config.num_hidden_layers)
        return Losses(self._surprise(batch, states).sum(), len(batch.next_ids), conditioning)

    def likelihoods(self, batch: PackedBatch, strength: float) -> Tensor:
        """For each reply, its tokens' mean log-probability."""
        states = self._as_served(batch, self.backbone.config.num_hidden_layers, strength)
        by_reply = torch.split(self._surprise(batch, states), batch.word_mask.sum(-1).tolist())
        return -torch.stack([surprise.mean() for surprise in by_reply])

    def message_states(self, batch: PackedBatch) -> tuple[Tensor, ...]:
        """For each reply, the middle layer's state at each token from the newest turn to the prompt's end."""
        layers, _ = self._read(batch)
        states = layers[self._middle][0, batch.context_indices[batch.context_mask]]
        return torch.split(states.float(), batch.context_mask.sum(-1).tolist())

    def reply_states(self, batch: PackedBatch, strength: float) -> tuple[Tensor, ...]:
        """For each reply, the middle layer's state at each token before its end."""
        states = self._as_served(batch, self._middle, strength)
        return torch.split(states[batch.is_word].float(), (batch.word_mask.sum(-1) - 1).tolist())

    def _as_served(self, batch: PackedBatch, depth: int, strength: float) -> Tensor:
        """The replies' states under the prior's mean. The posterior has seen the reply, and would give it away."""
        layers, cache = self._read(batch)
        context, no_noise = layers[-1][0, batch.context_indices].float(), torch.zeros_like(batch.emotions[:, :1])
        slot = self.cvae(context, batch.emotions, no_noise, batch.context_mask)
        return self._write(batch, slot, cache, depth, strength)

    def _surprise(self, batch: PackedBatch, states: Tensor) -> Tensor:
        logits = functional.linear(self.backbone.get_submodule("norm")(states[batch.predicts_word]), self.head)
        return functional.cross_entropy(logits.float(), batch.next_ids, reduction="none")

    def _read(self, batch: PackedBatch) -> tuple[tuple[Tensor, ...], DynamicCache]:
        """The histories' states after each number of layers, and their cache."""
        set_strength(self.backbone, 0 if self._dial else 1)
        with torch.set_grad_enabled(torch.is_grad_enabled() and not self._dial):
            if batch.shared != self._shared_ids:
                self._shared_ids, self._shared_cache = batch.shared, DynamicCache()
                if batch.shared:
                    ids = torch.tensor([batch.shared], device=self.head.device)
                    causal = self._bias(ids.new_ones(ids.numel(), ids.numel()).tril().bool())
                    self.backbone(ids, causal, past_key_values=self._shared_cache)
            cache = deepcopy(self._shared_cache)
            inputs = batch.history_ids[None], self._bias(batch.history_mask), batch.history_positions[None]
            return self.backbone(*inputs, cache, output_hidden_states=True).hidden_states, cache

    def _write(self, batch: PackedBatch, slot: Tensor, cache: DynamicCache, depth: int, strength: float = 1) -> Tensor:
        """The states of every slot and reply, end to end, after that many layers."""
        strength = strength if self._dial else 1
        set_strength(self.backbone, strength)
        states, bias = self.word_embeddings[batch.reply_ids][None], self._bias(batch.reply_mask)
        rotations = self.backbone.get_submodule("rotary_emb")(states, batch.reply_positions[None])
        for number, layer in enumerate(list(self.backbone.get_submodule("layers").children())[:depth]):
            if number == self._first_layer:
                states = states + strength * self._added(batch, slot).to(states.dtype)
            states = layer(states, attention_mask=bias, position_embeddings=rotations, past_key_values=cache)
        return states[0]

    def _added(self, batch: PackedBatch, slot: Tensor) -> Tensor:
        """The two vectors go on the slot's last two tokens. Under a dial the emotion's goes on all the later ones."""
        added = slot[batch.reply_owner, 0] * (batch.predicts_word & self._dial)[:, None]
        added[batch.takes_vector] += slot.flatten(0, 1)
        return added

    def _bias(self, visible: Tensor) -> Tensor:
        return torch.where(visible, 0, float("-inf")).to(self.word_embeddings.dtype)[None, None]


def _read_head(backbone: Path) -> Tensor:
    if not (path := tensor_files(backbone).get(_HEAD)):
        raise TrainingError(f"{backbone} has no {_HEAD}, so it cannot write. Choose a causal language model.")
    with safe_open(path, "pt") as file:
        head: Tensor = file.get_tensor(_HEAD)
    return head
