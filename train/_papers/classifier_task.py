"""Trains the CVAE paper's classifier on the corpus's situations."""

import random
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from emotone.engine._emotions import EMOTIONS
from emotone.train._corpora import empathetic
from emotone.train._materials import Materials
from emotone.train._papers.classifier import Classifier
from emotone.train._reader import heads
from emotone.train._reader.examples import from_situations
from emotone.train._reader.heads import Batch, Example
from emotone.train._recipe import ClassifierRecipe

_SMOOTHING = 0.05


class ClassifierTask:
    def __init__(self, recipe: ClassifierRecipe, materials: Materials) -> None:
        self._recipe = recipe
        self._train, held_out = (
            list(from_situations(empathetic.read_conversations(materials.corpora, split)))
            for split in ("train", "valid")
        )
        rng = random.Random(0)
        held_out = rng.sample(held_out, min(len(held_out), recipe.validation_situations))
        self._validation = heads.batched(held_out, recipe.batch_size, rng)
        self.model = Classifier(materials.backbone, recipe).to(materials.device)

    def batches(self) -> list[Batch]:
        recipe, rng = self._recipe, random.Random(self._recipe.seed)
        return [batch for _ in range(recipe.epochs) for batch in heads.batched(self._train, recipe.batch_size, rng)]

    def loss(self, batch: Batch, progress: float) -> Tensor:
        return functional.cross_entropy(*self._logits_and_labels(batch), label_smoothing=_SMOOTHING)

    def validate(self) -> dict[str, float]:
        logits, labels = map(torch.cat, zip(*map(self._logits_and_labels, self._validation), strict=True))
        accuracy = (logits.argmax(-1) == labels).float().mean()
        return {"loss": float(functional.cross_entropy(logits, labels)), "accuracy": float(accuracy)}

    def _logits_and_labels(self, batch: Sequence[Example]) -> tuple[Tensor, Tensor]:
        logits = self.model([example.passage.text for example in batch])
        labels = torch.tensor([EMOTIONS.index(example.labels["emotion"][0]) for example in batch])
        return logits, labels.to(logits.device, non_blocking=True)
