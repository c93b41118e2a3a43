"""The multilingual reader: a `care` head on a frozen encoder that gives a text and its translations like vectors.

So the English cases teach it other languages, and a few hundred cases in those correct it.
"""

import random
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor, nn
from transformers import AutoModel, PreTrainedModel

from emotone.engine._model.multilingual import MultilingualFormat, text_and_context
from emotone.engine._model.reader_input import CARE_HEADS, Passage
from emotone.train._corpora import voice
from emotone.train._materials import Materials
from emotone.train._reader import care, examples, heads, safety
from emotone.train._reader.heads import Batch, Example
from emotone.train._reader.network import mean_of_tokens
from emotone.train._recipe import MultilingualRecipe

_AT_ONCE = 48
_HIDDEN, _DROPOUT = 256, 0.4
_SCALE = 3
"""Brings the encoder's numbers near to 1."""


class MultilingualReader(nn.Module):
    labels = CARE_HEADS

    def __init__(self, backbone: Path) -> None:
        super().__init__()
        self.backbone: PreTrainedModel = AutoModel.from_pretrained(
            backbone,
            use_safetensors=True,
            attn_implementation="eager",
            hidden_dropout_prob=0,
            attention_probs_dropout_prob=0,
        ).requires_grad_(False)
        table = self.backbone.get_parameter("embeddings.word_embeddings.weight")
        self.format = MultilingualFormat(backbone / "tokenizer.json", table.numpy())
        width = table.shape[1]
        self.head = nn.Sequential(
            nn.Dropout(_DROPOUT), nn.Linear(2 * width, _HIDDEN), nn.GELU(), nn.Linear(_HIDDEN, len(CARE_HEADS["care"]))
        )
        self._vectors = {"": torch.zeros(width)}

    def forward(self, embeddings: Tensor, attention_mask: Tensor, pairs: Tensor) -> dict[str, Tensor]:
        vectors = self._encode(embeddings, attention_mask)
        return {"care": self.head(torch.cat([torch.zeros_like(vectors[:1]), vectors])[pairs].flatten(1))}

    def read(self, passages: Sequence[Passage]) -> dict[str, Tensor]:
        """The head's log-probabilities."""
        self.encode_once(passages)
        rows = [torch.cat([self._vectors[text] for text in text_and_context(passage)]) for passage in passages]
        return {"care": self.head(torch.stack(rows).to(self.backbone.device)).float().log_softmax(-1)}

    def encode_once(self, passages: Iterable[Passage]) -> None:
        """The encoder never changes, so its vectors are kept."""
        new = {text for passage in passages for text in text_and_context(passage) if text not in self._vectors}
        texts = sorted(new, key=lambda text: (len(text), text))
        for start in range(0, len(texts), _AT_ONCE):
            arrays = self.format.embedded(batch := texts[start : start + _AT_ONCE])
            vectors = self._encode(*(torch.from_numpy(array).to(self.backbone.device) for array in arrays.values()))
            self._vectors |= zip(batch, vectors.float().cpu(), strict=True)

    def _encode(self, embeddings: Tensor, mask: Tensor) -> Tensor:
        output = self.backbone(inputs_embeds=embeddings, attention_mask=mask, token_type_ids=torch.zeros_like(mask))
        return _SCALE * mean_of_tokens(output.last_hidden_state, mask)


class MultilingualTask:
    def __init__(self, recipe: MultilingualRecipe, materials: Materials) -> None:
        self._recipe = recipe
        self.model = MultilingualReader(materials.backbone).to(materials.device)
        chats, held_out_chats = voice.split(voice.read_chats(recipe.dialogues or voice.training_names()))
        self._training, self._held_out = (
            self._examples(chats, held_out=False),
            self._examples(held_out_chats, held_out=True),
        )
        self.model.encode_once(example.passage for example in (*self._training, *self._held_out))

    def batches(self) -> list[Batch]:
        recipe, rng = self._recipe, random.Random(self._recipe.seed)
        pool = [example for _ in range(recipe.epochs) for example in rng.sample(self._training, len(self._training))]
        return [pool[start : start + recipe.batch_size] for start in range(0, len(pool), recipe.batch_size)]

    def loss(self, batch: Batch, progress: float) -> Tensor:
        return heads.loss(self.model, batch)

    def validate(self) -> dict[str, float]:
        return heads.validate(self.model, {"care": (("care",), self._held_out)}, self._recipe.batch_size)

    def held_out_care(self) -> list[Example]:
        return self._held_out

    def _examples(self, chats: Sequence[voice.Chat], *, held_out: bool) -> list[Example]:
        recipe, rng = self._recipe, random.Random(self._recipe.seed)
        cases = [*care.read_cases(), *care.read_cases(["abroad"]) * recipe.foreign_passes]
        crises = [(label, text) for label, text in safety.read_cases("crisis") if voice.is_validation(text) == held_out]
        ordinary = [each for each in examples.from_messages(chats, rng) if each.labels.get("care") == ("none",)]
        found = [
            *care.from_cases([case for case in cases if case.is_validation == held_out]),
            *examples.from_cases("crisis", crises, weight=1),
            *rng.sample(ordinary, min(recipe.dialogue_turns, len(ordinary))),
        ]
        return [replace(example, weight=1) for example in found]
