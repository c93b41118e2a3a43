"""Picks a reply's next token."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from emotone.engine._errors import ModelError

Floats = NDArray[np.float32]

TEMPERATURE = 0.4
SHORTLIST = 20
_MIN_SHARE_OF_BEST = 0.08
_LOOP_LENGTH = 3
_ECHO_LENGTH = 3
_ECHO_PENALTY = 1.5


class Shortlist(NamedTuple):
    """A row's likeliest tokens, with their log-probabilities."""

    tokens: list[int]
    scores: list[float]
    emotionless_scores: list[float]
    asked_score: float = 0
    """Of the one token that the caller named."""


def require_numbers(scores: Floats) -> None:
    """A NaN loses every comparison, so it would pass for a safe message or a poor token."""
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


def pick(
    shortlist: Shortlist, guidance: float, reply: Sequence[int], said_before: Sequence[int], rng: np.random.Generator
) -> tuple[int, float]:
    """A token, and its log-probability before guidance.

    Guidance pushes the scores away from the emotionless ones, but only among tokens that were likely anyway: over the
    whole vocabulary it promotes rare words, and the reply turns to salad.
    """
    penalties = dict.fromkeys(continuations(said_before, reply, _ECHO_LENGTH), _ECHO_PENALTY)
    penalties |= dict.fromkeys(continuations(reply, reply, _LOOP_LENGTH), math.inf)
    tokens, scores, emotionless, _ = shortlist
    penalised = [score - penalties.get(token, 0) for token, score in zip(tokens, scores, strict=True)]
    least = max(penalised) + math.log(_MIN_SHARE_OF_BEST)
    # In the order of the tokens, so that a near tie does not change which one gets which noise.
    likely = sorted((place for place, score in enumerate(penalised) if score >= least), key=tokens.__getitem__)
    best = max(
        likely,
        key=lambda at: (penalised[at] + guidance * (scores[at] - emotionless[at])) / TEMPERATURE + rng.gumbel(),
    )
    return tokens[best], scores[best]


def sample(
    logits: Floats,
    emotionless: Floats | None,
    guidance: float,
    reply: Sequence[int],
    said_before: Sequence[int],
    rng: np.random.Generator,
) -> tuple[int, float]:
    """The same, from whole logits."""
    scores, tokens = log_softmax(logits), np.argpartition(logits, -SHORTLIST)[-SHORTLIST:]
    rival = scores if emotionless is None else emotionless
    shortlist = Shortlist(tokens.tolist(), scores[tokens].tolist(), rival[tokens].tolist())
    return pick(shortlist, guidance, reply, said_before, rng)
