"""The CVAE paper's own architecture (section IV): an encoder and a decoder that start from RoBERTa's layers."""

import copy
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import RobertaForMaskedLM
from transformers.models.roberta.modeling_roberta import RobertaLayer

from emotone.engine._emotions import LABELS
from emotone.engine._errors import TrainingError
from emotone.engine._model.papers.seq2seq_input import SEGMENTS, Seq2SeqFormat
from emotone.train._generator.systems import Evidence, Losses, condition, make_system
from emotone.train._recipe import Seq2SeqRecipe

_HIDDEN = -1e4
_HINT = 0.2
"""Each emotion starts as a hint of its word: it is added to every word of the reply, and must not drown them."""


class PaddedBatch(NamedTuple):
    """Tokens are (rows, length, 3): a word, a segment and a position."""

    context: Tensor
    context_mask: Tensor
    decoder_input: Tensor
    words: Tensor
    word_mask: Tensor


class InputRepresentation(nn.Module):
    """Equation 2. The paper concatenates the three embeddings; summed, they fit RoBERTa's weights."""

    def __init__(self, pretrained: RobertaForMaskedLM) -> None:
        super().__init__()
        source = pretrained.roberta.embeddings
        self.words = nn.Parameter(source.word_embeddings.weight.data)
        self.segments = nn.Parameter(source.token_type_embeddings.weight.data[:1].repeat(SEGMENTS, 1))
        self.positions = nn.Parameter(source.position_embeddings.weight.data[source.padding_idx + 1 :].clone())
        self.norm, self.dropout = source.LayerNorm, source.dropout

    def forward(self, tokens: Tensor, added: Tensor | float = 0) -> Tensor:
        tables = (self.words, self.segments, self.positions)
        summed = sum((functional.embedding(tokens[..., part], table) for part, table in enumerate(tables)), added)
        embedded: Tensor = self.dropout(self.norm(summed))
        return embedded


class Seq2Seq(nn.Module):
    def __init__(self, backbone: Path, recipe: Seq2SeqRecipe) -> None:
        super().__init__()
        self.format = Seq2SeqFormat(backbone / "tokenizer.json")
        roberta = RobertaForMaskedLM.from_pretrained(
            backbone, dtype=torch.float32, use_safetensors=True, attn_implementation="eager"
        )
        layers, head = list(roberta.roberta.encoder.layer), roberta.lm_head
        if recipe.layers > len(layers):
            raise TrainingError(f"The backbone has only {len(layers)} layers. Lower `layers` in the recipe.")
        self.embeddings = InputRepresentation(roberta)
        self.encoder = nn.ModuleList(layers[: recipe.layers])
        # The decoder's are spread from the first to the last, so that they meet both the embeddings and the head.
        spread = torch.linspace(0, len(layers) - 1, recipe.layers).round().int().tolist()
        self.decoder = nn.ModuleList(_decoder_layer(layers[number], roberta) for number in spread)
        self.head = nn.Sequential(head.dense, nn.GELU(), head.layer_norm)
        self.head_bias = head.bias
        words = torch.stack([self.embeddings.words.data[self.format.reply(f" {name}")[:-1]].mean(0) for name in LABELS])
        self.cvae = make_system(recipe, _HINT * (words - words.mean(0)))

    def forward(self, batch: PaddedBatch, emotion: Tensor, offset: Tensor | None = None) -> Losses:
        memory = self._encoded(batch.context, batch.context_mask)
        reply = torch.cat([batch.words[..., None], batch.decoder_input[..., 1:]], dim=-1)
        seen = Evidence(
            context=memory,
            context_mask=batch.context_mask,
            emotion=emotion,
            reply=lambda: self._encoded(reply, batch.word_mask),
            words=batch.words,
            word_mask=batch.word_mask,
            head=self.embeddings.words,
        )
        conditioning = condition(self.cvae, seen, offset)
        causal = batch.word_mask.new_ones(batch.words.shape[1], batch.words.shape[1]).tril()
        inputs = self.embeddings(batch.decoder_input, conditioning.slot.sum(1, keepdim=True))
        hidden = self._decoded(inputs, causal, memory, _bias(batch.context_mask[:, None, None]))
        logits, words = self._logits(hidden[batch.word_mask]), batch.words[batch.word_mask]
        return Losses(functional.cross_entropy(logits.float(), words, reduction="sum"), len(words), conditioning)

    def encode(self, tokens: Tensor, emotion: Tensor, noise: Tensor) -> dict[str, Tensor]:
        """Serving: one context's states, and for each row of emotion and noise, what its reply's words are given."""
        memory = self._encoded(tokens[None], None)
        slot = self.cvae(memory.expand(noise.shape[0], -1, -1), emotion, noise)
        return {"memory": memory[0], "added": slot.sum(1)}

    def decode(
        self, tokens: Tensor, added: Tensor, visible: Tensor, memory: Tensor, words_at: Tensor
    ) -> dict[str, Tensor]:
        """Serving: the next word's logits at `words_at`, of replies that share a sequence and `visible` keeps apart."""
        hidden = self._decoded(self.embeddings(tokens, added)[None], visible, memory[None], None)
        return {"logits": self._logits(hidden[0, words_at])}

    def _encoded(self, tokens: Tensor, mask: Tensor | None) -> Tensor:
        hidden: Tensor = self.embeddings(tokens)
        for layer in self.encoder:
            hidden = layer(hidden, None if mask is None else _bias(mask[:, None, None]))[0]
        return hidden

    def _decoded(self, hidden: Tensor, visible: Tensor, memory: Tensor, memory_bias: Tensor | None) -> Tensor:
        for layer in self.decoder:
            hidden = layer(hidden, _bias(visible), encoder_hidden_states=memory, encoder_attention_mask=memory_bias)[0]
        return hidden

    def _logits(self, hidden: Tensor) -> Tensor:
        return functional.linear(self.head(hidden), self.embeddings.words, self.head_bias)


def _decoder_layer(source: nn.Module, roberta: RobertaForMaskedLM) -> nn.Module:
    """A pretrained layer with new encoder-decoder attention, which at first changes nothing."""
    config = copy.deepcopy(roberta.config)
    config.is_decoder = config.add_cross_attention = True
    layer = RobertaLayer(config)  # type: ignore[no-untyped-call]
    layer.load_state_dict(source.state_dict(), strict=False)
    own, across = layer.attention.output, layer.crossattention.output
    nn.init.zeros_(across.dense.weight)
    nn.init.zeros_(across.dense.bias)
    # A plain norm does nothing before the pretrained one. After it, it would undo that one's scales.
    own.LayerNorm, across.LayerNorm = across.LayerNorm, own.LayerNorm
    return layer


def _bias(visible: Tensor) -> Tensor:
    return torch.where(visible, 0.0, _HIDDEN)
