"""Says how likely a triple is, from the word vectors alone."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn

from emotone.engine._model.knowledge import WORD

_HIDDEN = 256
_LONGEST_PHRASE = 8


class TripleScorer(nn.Module):
    """Li and others' bilinear model, with a wider hidden layer for each end so that a relation is a diagonal."""

    def __init__(self, width: int, relations: int) -> None:
        super().__init__()
        self.head, self.tail = nn.Linear(width, _HIDDEN), nn.Linear(width, _HIDDEN)
        self.relations = nn.Parameter(0.1 * torch.randn(relations, _HIDDEN))
        # A phrase is at most of unit length, which the default initialisation would leave near zero.
        nn.init.normal_(self.head.weight, std=0.7)
        self.tail.load_state_dict(self.head.state_dict())

    def ends(self, heads: Tensor, tails: Tensor) -> tuple[Tensor, Tensor]:
        return self.head(heads).tanh(), self.tail(tails).tanh()

    def forward(self, heads: Tensor, relations: Tensor, tails: Tensor) -> Tensor:
        heads, tails = self.ends(heads, tails)
        return (heads * self.relations[relations] * tails).sum(-1)


def phrase_rows(phrases: Sequence[str], rows: Mapping[str, int]) -> Tensor:
    """The rows of each phrase's known words, padded with -1."""
    known = ([rows[word] for word in WORD.findall(phrase) if word in rows] for phrase in phrases)
    return torch.tensor([(words + [-1] * _LONGEST_PHRASE)[:_LONGEST_PHRASE] for words in known])


def mean_vectors(rows: Tensor, vectors: Tensor, present: Tensor) -> Tensor:
    shares = present / present.sum(-1, keepdim=True).clamp(min=1)
    return nn.functional.embedding_bag(rows, vectors, per_sample_weights=shares.to(vectors.dtype), mode="sum")


def best_threshold(scores: Tensor, truths: Tensor) -> Tensor:
    """The score from which calling a triple true is right most often."""
    return scores[((scores >= scores[:, None]) == truths).sum(-1).argmax()]
