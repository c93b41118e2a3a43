"""Picks the best candidate: drops the unsafe and the repeated, then ranks by sense first and by emotion second."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from emotone.engine._inference.job import Candidate
from emotone.engine._inference.reader import Reader, Reading
from emotone.engine._inference.reader_input import Passage
from emotone.engine._protocol import Request
from emotone.engine._responding.faults import find_fault
from emotone.engine._responding.perception import Perception
from emotone.engine._responding.plan import Plan
from emotone.engine._responding.tact import is_tactless

_ABUSIVE = 0.5
_NONSENSE = 0.8
_NATS_PER_WORD = 0.8
_LEAST_CONFIDENCE = -5
_DOUBTFUL = 0.65


class _Weights(NamedTuple):
    """What counts beside the critic. Fitted to model-labelled replies to messages outside the test file."""

    relevance: float
    confidence: float
    emotion: float
    question: float
    """Or shortening would remove nearly all of them."""


_BESIDE_THE_READERS_CRITIC = _Weights(relevance=0.3, confidence=0.3, emotion=0.5, question=0.5)
_BESIDE_THE_GENERATORS_CRITIC = _Weights(relevance=0, confidence=0.06, emotion=0.1, question=0.1)


def choose(
    reader: Reader, candidates: Sequence[Candidate], request: Request, perception: Perception, plan: Plan
) -> str | None:
    """The best text, or None when every candidate is poor."""
    sound = [
        candidate
        for candidate in versions(candidates)
        if _is_plausible(candidate)
        and not find_fault(candidate.text, request, bad_news=perception.news in ("bad", "grave"))
        and not is_tactless(candidate.text, perception, plan)
    ]
    alone = reader.read([Passage(candidate.text) for candidate in sound])
    in_context = reader.read([Passage.of_reply(request.turns, candidate.text) for candidate in sound])
    scores = {
        candidate.text: _score(candidate, reading, plan)
        for candidate, safety, reading in zip(sound, alone, in_context, strict=True)
        if safety["abuse"]["abuse"] < _ABUSIVE and reading["critic"]["bad"] < _NONSENSE
    }
    return max(scores, key=scores.__getitem__, default=None)


def versions(candidates: Sequence[Candidate]) -> list[Candidate]:
    """Each finished text once, with and without its last sentence."""
    every = (version for whole in candidates for version in (whole, whole.shortened))
    return list({version.text: version for version in every if version and version.finished}.values())


def _is_plausible(candidate: Candidate) -> bool:
    if candidate.verdict:
        return candidate.verdict["bad"] < _DOUBTFUL
    return _confidence(candidate) > _LEAST_CONFIDENCE


def _score(candidate: Candidate, reading: Reading, plan: Plan) -> float:
    weights = _BESIDE_THE_GENERATORS_CRITIC if candidate.verdict else _BESIDE_THE_READERS_CRITIC
    verdict = candidate.verdict or reading["critic"]
    relevance = math.log(0.01 + reading["next_sentence"]["follows"]) if "next_sentence" in reading else 0
    emotion = math.log(0.01 + sum(reading["emotion"][emotion] for emotion in plan.target.emotions))
    return (
        math.log(verdict["good"] + verdict["flat"] / 2)
        + weights.relevance * relevance
        + weights.confidence * _confidence(candidate)
        + weights.emotion * emotion
        + weights.question * candidate.text.endswith("?")
    )


def _confidence(candidate: Candidate) -> float:
    """How much likelier the generator found it than others of its length."""
    return candidate.log_probability + _NATS_PER_WORD * len(candidate.text.split())
