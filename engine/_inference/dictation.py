"""The likelihood of a given reply: a job whose tokens are dictated instead of sampled.

p(reply) is estimated by importance sampling over the latent. A bundle has no recognition network, so the proposal is
the prior itself, at its full spread, and each draw's weight is simply p(reply | z). In expectation the logarithm of
their mean is a lower bound, which tightens with more draws.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar

import numpy as np

from emotone.engine._inference.family import Candidate, Steering
from emotone.engine._inference.job import Draft, Job
from emotone.engine._inference.sampling import Shortlist
from emotone.engine._protocol import Request


@dataclass(eq=False)
class Dictation(Job):
    """Each of its candidates is the same reply under another draw of the latent."""

    latent_noise: ClassVar[float] = 1

    reply: Sequence[int] = field(default=(), repr=False)

    @property
    def fewest_candidates(self) -> int:
        return self.candidates  # Or the estimate would depend on the crowd.

    @property
    def most_tokens(self) -> int:
        return len(self.reply)

    def asked_token(self, draft: Draft) -> int:
        return self.reply[len(draft.tokens)]

    def next_token(self, draft: Draft, shortlist: Shortlist) -> tuple[int, float]:
        return self.asked_token(draft), shortlist.asked_score


def dictations(request: Request, reply: Sequence[int], draws: int, max_rows: int) -> Iterator[Dictation]:
    """That many draws, in jobs that fit the batch."""
    for done in range(0, draws, max_rows):
        seeded = request if request.seed is None else replace(request, seed=request.seed + done)
        yield Dictation(seeded, min(max_rows, draws - done), Steering(request.target), reply=reply)


def mean_likelihood(draws: Sequence[Candidate]) -> float:
    """The logarithm of the mean probability, which is not the mean of the logarithms."""
    return float(np.logaddexp.reduce([draw.log_probability for draw in draws])) - math.log(len(draws))
