"""Trains the relation extractor on SemEval's sentences and on those that the graph labels."""

import random

import torch
from torch import Tensor, nn

from emotone.train._corpora import daily, empathetic
from emotone.train._graph import conceptnet, semeval
from emotone.train._graph.distant import DistantSupervision
from emotone.train._graph.extractor import Extractor
from emotone.train._graph.mentions import sentences, tokens
from emotone.train._graph.relations import LABELS, Example, from_semeval, official_f1
from emotone.train._materials import Materials
from emotone.train._recipe import ExtractorRecipe

_HOLD_OUT_EVERY = 20
_BATCHES_A_POOL = 20


class ExtractorTask:
    def __init__(self, recipe: ExtractorRecipe, materials: Materials) -> None:
        self._recipe, corpora = recipe, materials.corpora
        marked = semeval.read_sentences(corpora, "train")
        train = [sentence for number, sentence in enumerate(marked) if number % _HOLD_OUT_EVERY]
        self._train, self._held_out = from_semeval(train), from_semeval(marked[::_HOLD_OUT_EVERY])
        self._distant = None
        if recipe.distant_sentences:
            turns = [turn.text for dialogue in daily.read_dialogues(corpora, "train") for turn in dialogue]
            turns += [text for chat in empathetic.read_conversations(corpora, "train") for text in chat.utterances]
            chats = (words for text in dict.fromkeys(turns) for words in sentences(text))
            prose = (tokens(" ".join(sentence.parts)) for sentence in train)
            self._distant = DistantSupervision(list(conceptnet.read_triples(corpora)), [chats, prose])
        self.model = Extractor(materials.backbone, recipe).to(materials.device)

    def batches(self) -> list[list[Example]]:
        rng = random.Random(self._recipe.seed)
        return [batch for _ in range(self._recipe.epochs) for batch in self._epoch(rng)]

    def loss(self, batch: list[Example], progress: float) -> Tensor:
        logits = self.model(torch.tensor(self.model.format.batch([mention for mention, _ in batch])))
        truths = torch.tensor([LABELS.index(label) for _, label in batch], device=logits.device)
        return nn.functional.cross_entropy(logits, truths, label_smoothing=0.03)

    def validate(self) -> dict[str, float]:
        mentions, truths = zip(*self._held_out, strict=True)
        chances = self.model.probabilities(mentions)
        loss = nn.functional.nll_loss(chances.log(), torch.tensor([LABELS.index(label) for label in truths]))
        return {"loss": loss.item(), "macro_f1": official_f1(truths, [LABELS[row] for row in chances.argmax(-1)])}

    def _epoch(self, rng: random.Random) -> list[list[Example]]:
        examples = self._train + (self._distant.draw(self._recipe.distant_sentences, rng) if self._distant else [])
        rng.shuffle(examples)
        size, batches = self._recipe.batch_size, []
        # Mentions of about one length share a batch, as padding costs as much as words do.
        for start in range(0, len(examples), size * _BATCHES_A_POOL):
            pool = sorted(
                examples[start : start + size * _BATCHES_A_POOL], key=lambda one: len(self.model.format.encode(one[0]))
            )
            batches += [pool[first : first + size] for first in range(0, len(pool), size)]
        rng.shuffle(batches)
        return batches
