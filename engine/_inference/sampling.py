"""Picks a reply's next token."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]

TEMPERATURE = 0.4
_TOP_K = 20
_MIN_SHARE_OF_BEST = 0.08
_LOOP_LENGTH = 3
_ECHO_LENGTH = 3
_ECHO_PENALTY = 1.5


def log_softmax(logits: Floats) -> Floats:
    shifted = logits - logits.max(-1, keepdims=True)
    result: Floats = shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))
    return result


def continuations(text: Sequence[int], reply: Sequence[int], length: int) -> list[int]:
    """The tokens that would make the reply repeat `length` tokens of a text."""
    tail = reply[1 - length :]
    return [text[end] for end in range(length - 1, len(text)) if text[end + 1 - length : end] == tail]


def sample(
    logits: Floats,
    emotionless: Floats | None,
    guidance: float,
    reply: Sequence[int],
    said_before: Sequence[int],
    rng: np.random.Generator,
) -> tuple[int, float]:
    """A token, and its log-probability before guidance.

    Guidance pushes the logits away from the emotionless ones, but only among tokens that were likely anyway: over the
    whole vocabulary it promotes rare words, and the reply turns to salad.
    """
    scores = logits.copy()
    scores[continuations(reply, reply, _LOOP_LENGTH)] = -np.inf
    scores[continuations(said_before, reply, _ECHO_LENGTH)] -= _ECHO_PENALTY
    likely = np.argpartition(scores, -_TOP_K)[-_TOP_K:]
    likely = np.sort(likely[scores[likely] >= scores[likely].max() + np.log(_MIN_SHARE_OF_BEST)])
    scores = scores[likely]
    if emotionless is not None:
        scores += guidance * (logits[likely] - emotionless[likely])
    token = int(likely[np.argmax(scores / TEMPERATURE + rng.gumbel(size=len(likely)))])
    return token, float(log_softmax(logits)[token])
