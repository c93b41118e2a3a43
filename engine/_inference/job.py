"""One request for candidates, and its state while it is decoded."""

from collections.abc import Callable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from typing import ClassVar, NamedTuple

import numpy as np

from emotone.engine._inference.reader import Reading
from emotone.engine._inference.sampling import Floats, Shortlist, pick
from emotone.engine._protocol import Turn

REPLY_TOKENS = 48
_FEWEST_CANDIDATES = 2


class Steering(NamedTuple):
    emotion: Mapping[str, float]
    guidance: float


@dataclass(frozen=True)
class GenerationRequest:
    turns: tuple[Turn, ...]
    emotion: Mapping[str, float]
    """The weight of each label in the reply's emotion."""
    guidance: float = 0
    candidates: int = 1
    seed: int | None = None
    cache_key: str | None = None
    reconsider: Callable[[Reading], Steering] | None = None
    """A generator with probes calls this with its own reading of the message, and then steers by the answer."""
    keep_prompt: bool = True
    """Unset, it only reads the cache, and so cannot bring back a prompt that was erased meanwhile."""


@dataclass(frozen=True)
class Candidate:
    text: str = field(repr=False)
    log_probability: float
    finished: bool
    """It ended by itself, not at the length limit."""
    shortened: "Candidate | None" = None
    """The same without its last sentence, which is where a small model most often loses the thread."""
    verdict: Mapping[str, float] | None = None
    """The odds of each rating, where the generator has a critic of its own."""


@dataclass(eq=False)
class Row:
    """One sequence of the batch."""

    length: int
    slot: list[Floats]
    """The added embeddings that it has yet to be fed."""
    index: int = 0
    done: bool = False


@dataclass(eq=False)
class Draft:
    """A candidate in the making. While guidance lasts, a second row reads the same tokens without the emotion."""

    row: Row
    emotionless_row: Row | None
    rng: np.random.Generator
    tokens: list[int] = field(default_factory=list, repr=False)
    log_probabilities: list[float] = field(default_factory=list)
    states: list[Floats] = field(default_factory=list, repr=False)
    """For a critic: the middle layer's, at each token that the row has been fed."""
    finished: bool = False

    @property
    def live_rows(self) -> list[Row]:
        return [row for row in (self.row, self.emotionless_row) if row and not row.done]


@dataclass(eq=False)
class Job:
    latent_noise: ClassVar[float] = 0.4

    request: GenerationRequest
    result: Future[list[Candidate]] = field(default_factory=Future)
    drafts: list[Draft] = field(default_factory=list)
    said_before: list[int] = field(default_factory=list, repr=False)

    @property
    def rows_per_candidate(self) -> int:
        return 2 if self.request.guidance else 1

    @property
    def fewest_candidates(self) -> int:
        """What it makes do with in a crowd."""
        return min(self.request.candidates, _FEWEST_CANDIDATES)

    @property
    def most_tokens(self) -> int:
        return REPLY_TOKENS

    def steer(self, steering: Steering) -> None:
        """Its rows are counted already, so its guidance may fall but not rise."""
        guidance = min(steering.guidance, self.request.guidance)
        self.request = replace(self.request, emotion=steering.emotion, guidance=guidance)

    def asked_token(self, draft: Draft) -> int:
        """A token whose score it needs in the draft's next shortlist. Sampling needs none."""
        return 0

    def next_token(self, draft: Draft, shortlist: Shortlist) -> tuple[int, float]:
        """A draft's next token and its log-probability."""
        return pick(shortlist, self.request.guidance, draft.tokens, self.said_before, draft.rng)
