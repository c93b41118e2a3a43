"""The finder: a sentence encoder that learns to put a message near what bears on it, and far from all else."""

import random
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from emotone.engine._model.finder import FinderFormat, as_query
from emotone.train._adapter import adapted_backbone
from emotone.train._corpora import questions, voice
from emotone.train._corpora.questions import Fact
from emotone.train._loop import by_length
from emotone.train._materials import Materials
from emotone.train._reader.network import mean_of_tokens
from emotone.train._recipe import FinderRecipe

_SHARPNESS = 20
_BEARS = 0.4
"""The cosine above which a passage learns to lie if it bears on the message, and below if it does not."""
_EMBEDDED_SHARE = 0.25
"""So many texts get an unrelated sentence beside them, as people seldom keep to one subject."""
_HEADED_SHARE = 0.08
"""So many answers follow their question, as in an FAQ."""
_CHATTER_SHARE = 0.5
_LONGEST_CHATTER = 120
_AT_ONCE = 24


class Finder(nn.Module):
    def __init__(self, backbone: Path, recipe: FinderRecipe) -> None:
        super().__init__()
        self.format = FinderFormat(backbone / "tokenizer.json")
        self.backbone = adapted_backbone(backbone, recipe, torch.float32)

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        hidden = self.backbone(input_ids, attention_mask).last_hidden_state
        return functional.normalize(mean_of_tokens(hidden.float(), attention_mask))

    def encode(self, texts: Sequence[str]) -> Tensor:
        vectors: dict[str, Tensor] = {}
        for batch in by_length(sorted(set(texts)), len, _AT_ONCE, random.Random(0)):
            inputs = (torch.from_numpy(array).to(self.backbone.device) for array in self.format.inputs(batch).values())
            vectors |= zip(batch, self(*inputs), strict=True)
        return torch.stack([vectors[text] for text in texts])


class Batch(NamedTuple):
    facts: list[Fact]
    idle: list[str]
    """Messages that nothing in the batch bears on."""
    others: list[str]
    """Passages that bear on nothing in it."""


class FinderTask:
    def __init__(self, recipe: FinderRecipe, materials: Materials) -> None:
        self._recipe = recipe
        facts = [*questions.read_facts("memory"), *questions.read_facts("lore"), *questions.read_facts("remarks")]
        self._train = [fact for fact in facts if not voice.is_validation(fact.question)]
        chats = voice.read_chats(recipe.dialogues or voice.training_names())
        self._chatter = [said.user for chat in chats for said in chat.exchanges if len(said.user) < _LONGEST_CHATTER]
        held_out = [fact for fact in facts if voice.is_validation(fact.question)]
        self._validation = self._epoch(held_out, random.Random(0))
        self.model = Finder(materials.backbone, recipe).to(materials.device)

    def batches(self) -> list[Batch]:
        recipe, rng = self._recipe, random.Random(self._recipe.seed)
        return [batch for _ in range(recipe.epochs) for batch in self._epoch(self._train, rng)][: recipe.steps]

    def loss(self, batch: Batch, progress: float) -> Tensor:
        """An answer must beat the other passages and the bar, and the bar must beat the other passages."""
        logits, count = self._logits(batch), len(batch.facts)
        answers = torch.arange(count, device=logits.device)
        wrong = logits.index_put((answers, answers), logits.new_tensor(-torch.inf))
        return functional.cross_entropy(logits[:count], answers) - wrong.log_softmax(-1)[:, -1].mean() / 2

    def validate(self) -> dict[str, float]:
        losses = torch.stack([self.loss(batch, 1) for batch in self._validation])
        best = [self._logits(batch)[: len(batch.facts)].argmax(-1).tolist() for batch in self._validation]
        hits = [row == column for columns in best for row, column in enumerate(columns)]
        return {"loss": float(losses.mean()), "answer_first": sum(hits) / len(hits)}

    def _logits(self, batch: Batch) -> Tensor:
        """A row for each message. The columns are the answers in the same order, the other passages, and the bar."""
        queries = [as_query(text) for text in (*(fact.question for fact in batch.facts), *batch.idle)]
        passages = [*(fact.answer for fact in batch.facts), *(fact.near for fact in batch.facts), *batch.others]
        asked, told = torch.split(self.model.encode(queries + passages), [len(queries), len(passages)])
        return _SHARPNESS * functional.pad((asked @ told.T).float(), (0, 1), value=_BEARS)

    def _epoch(self, facts: Sequence[Fact], rng: random.Random) -> list[Batch]:
        def embedded(text: str) -> str:
            if rng.random() >= _EMBEDDED_SHARE:
                return text
            parts = [text, rng.choice(self._chatter)]
            return " ".join(part if part[-1] in ".!?" else f"{part}." for part in rng.sample(parts, 2))

        def varied(fact: Fact) -> Fact:
            is_headed = rng.random() < _HEADED_SHARE
            answer = f"{fact.question.rstrip('?')}? {fact.answer}" if is_headed else embedded(fact.answer)
            return Fact(question=fact.question, answer=answer, near=embedded(fact.near))

        batches, size = [], self._recipe.batch_size
        shuffled, share = rng.sample(facts, len(facts)), round(size * _CHATTER_SHARE)
        for start in range(0, len(shuffled), size):
            drawn, chatter = shuffled[start : start + size], rng.sample(self._chatter, 2 * share)
            idle, others = chatter[:share], chatter[share:]
            others += [fact.question for fact in drawn[: share // 4]]  # The same question, asked before, is no answer.
            batches.append(Batch([*map(varied, drawn)], idle, others))
        return batches
