"""Picks a reply's next token."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from emotone.engine._errors import ModelError

Floats = NDArray[np.float32]

SHORTLIST = 20
_MIN_SHARE_OF_BEST = 0.08
_ECHO_PENALTY = 1.5


class Shortlist(NamedTuple):
    """A row's likeliest tokens, with their log-probabilities."""

    tokens: list[int]
    scores: list[float]
    asked_score: float = 0
    """The log-probability of the token that the caller asked about."""

    @classmethod
    def of(cls, logits: Floats) -> "Shortlist":
        tokens = np.argpartition(logits, -SHORTLIST)[-SHORTLIST:]
        return cls(tokens.tolist(), log_softmax(logits)[tokens].tolist())


def require_numbers(scores: Floats) -> None:
    """Raise on a NaN. It fails every comparison, so it would pass for a safe message or an unlikely token."""
    if np.isnan(scores).any():
        raise ModelError('The model computed NaN. Restart Emotone. If it recurs on a GPU, set model.device = "cpu".')


def log_softmax(logits: Floats) -> Floats:
    shifted = logits - logits.max(-1, keepdims=True)
    result: Floats = shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))
    require_numbers(result)
    return result


def continuations(text: Sequence[int], reply: Sequence[int], length: int) -> list[int]:
    """The tokens that would make the reply repeat `length` tokens of a text."""
    tail = reply[1 - length :]
    return [text[end] for end in range(length - 1, len(text)) if text[end + 1 - length : end] == tail]


@dataclass(frozen=True)
class Sampler:
    temperature: float
    loop_length: int
    """A reply never says this many tokens twice."""
    echo_length: int
    """Repeating this many tokens of an earlier reply is penalised."""

    def pick(
        self,
        shortlist: Shortlist,
        reply: Sequence[int],
        said_before: Sequence[int],
        rng: np.random.Generator,
        bonus: Floats | None = None,
    ) -> tuple[int, float]:
        """A token and its log-probability. A `bonus` for each token sways the draw only among the likely ones."""
        penalties = dict.fromkeys(continuations(said_before, reply, self.echo_length), _ECHO_PENALTY)
        penalties |= dict.fromkeys(continuations(reply, reply, self.loop_length), math.inf)
        tokens, scores, _ = shortlist
        penalised = [score - penalties.get(token, 0) for token, score in zip(tokens, scores, strict=True)]
        least = max(penalised) + math.log(_MIN_SHARE_OF_BEST)
        # In the order of the tokens, so that a near tie does not change which one gets which noise.
        likely = sorted((place for place, score in enumerate(penalised) if score >= least), key=tokens.__getitem__)
        swayed = penalised if bonus is None else (bonus[tokens] + penalised).tolist()
        best = max(likely, key=lambda place: swayed[place] / self.temperature + rng.gumbel())
        return tokens[best], scores[best]
