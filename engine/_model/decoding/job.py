"""One request while it is decoded: for candidates, which are sampled, or for the likelihood of a dictated reply."""

import math
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import ClassVar

import numpy as np

from emotone.engine._model.family import Candidate, Steering
from emotone.engine._model.reader import Reading
from emotone.engine._model.sampling import Floats, Sampler, Shortlist
from emotone.engine._protocol import Request

REPLY_TOKENS = 128
FEWEST_CANDIDATES = 2
# A recipe, a poem or a recalled name repeats a few tokens for good reason, so only longer runs count.
SAMPLER = Sampler(temperature=0.3, loop_length=6, echo_length=4)


@dataclass(eq=False)
class Draft:
    """A candidate in the making, and its row of the batch."""

    rng: np.random.Generator
    row: int = 0
    length: int = 0
    """The tokens in its row of the cache."""
    latent: Floats | None = None
    """The latent's vector, which goes in with the slot's last token."""
    tokens: list[int] = field(default_factory=list, repr=False)
    log_probability: float = 0
    states: list[Floats] = field(default_factory=list, repr=False)
    """For the probes: the middle layer's, at each token that the row has been fed."""
    judged: Reading = field(default_factory=dict)
    done: bool = False
    will_do: bool = False


@dataclass(eq=False)
class Job:
    latent_noise: ClassVar[float] = 0.4

    request: Request
    candidates: int
    steering: Steering | None = None
    """Set once the reply is planned. Until then, a job that has been read keeps its rows and waits."""
    reading: Future[Reading | None] = field(default_factory=Future)
    result: Future[list[Candidate]] = field(default_factory=Future)
    drafts: list[Draft] = field(default_factory=list)
    context: Floats | None = field(default=None, repr=False)
    """The hidden states of the newest turn, from when it is read until it starts writing."""
    strength: float = 0
    emotion: Floats | None = None
    """The vector that a dial adds to every token of the reply."""
    said_before: list[int] = field(default_factory=list, repr=False)

    @property
    def is_writing(self) -> bool:
        return self.steering is not None and self.context is None

    @property
    def is_complete(self) -> bool:
        done = [draft for draft in self.drafts if draft.done]
        return len(done) >= len(self.drafts) / (2 if any(draft.will_do for draft in done) else 1)

    @property
    def fewest_candidates(self) -> int:
        """The fewest candidates that it accepts when the batch is crowded."""
        return min(self.candidates, FEWEST_CANDIDATES)

    @property
    def most_tokens(self) -> int:
        return REPLY_TOKENS

    def asked_token(self, draft: Draft) -> int:
        """A token whose score it needs in the draft's next shortlist. Sampling needs none."""
        return 0

    def next_token(self, draft: Draft, shortlist: Shortlist) -> tuple[int, float]:
        """A draft's next token and its log-probability."""
        return SAMPLER.pick(shortlist, draft.tokens, self.said_before, draft.rng)

    def fail(self, error: Exception) -> None:
        """Raise the error in `reading` or in `result`, whichever the caller is waiting for."""
        awaited = self.result if self.reading.done() or self.steering else self.reading
        with suppress(InvalidStateError):
            awaited.set_exception(error)
        self.result.cancel()


@dataclass(eq=False)
class Dictation(Job):
    """Each of its candidates is the same reply under another draw of the latent."""

    latent_noise: ClassVar[float] = 1

    reply: Sequence[int] = field(default=(), repr=False)

    @property
    def fewest_candidates(self) -> int:
        return self.candidates  # With fewer draws, the estimate would depend on how busy the batch is.

    @property
    def most_tokens(self) -> int:
        return len(self.reply)

    def asked_token(self, draft: Draft) -> int:
        return self.reply[len(draft.tokens)]

    def next_token(self, draft: Draft, shortlist: Shortlist) -> tuple[int, float]:
        return self.asked_token(draft), shortlist.asked_score


def dictations(request: Request, reply: Sequence[int], draws: int, max_rows: int) -> Iterator[Dictation]:
    """Split the draws into jobs that fit the batch."""
    for done in range(0, draws, max_rows):
        seeded = request if request.seed is None else replace(request, seed=request.seed + done)
        yield Dictation(seeded, min(max_rows, draws - done), Steering(request.target), reply=reply)


def mean_likelihood(draws: Sequence[Candidate]) -> float:
    """The logarithm of the mean probability, which is not the mean of the logarithms."""
    return float(np.logaddexp.reduce([draw.log_probability for draw in draws])) - math.log(len(draws))
