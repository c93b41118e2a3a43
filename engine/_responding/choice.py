"""Picks the best candidate: drops the unsafe and the repeated, then ranks by sense first and by emotion second."""

import math
from collections.abc import Sequence
from operator import itemgetter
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
_DOUBTFUL, _POOR = 0.45, 0.6
"""The odds of "bad" from which a second round pays, and from which a written reply is the safer one."""


class _Weights(NamedTuple):
    """Chosen on model-labelled replies to messages outside the test file."""

    flat: float
    """The worth of a flat reply, where a good one is 1."""
    relevance: float
    confidence: float
    emotion: float
    question: float
    """Or shortening would remove nearly all of them."""


_BESIDE_THE_READERS_CRITIC = _Weights(flat=0.5, relevance=0.3, confidence=0.3, emotion=0.5, question=0.5)
_BESIDE_THE_GENERATORS_CRITIC = _Weights(flat=0.35, relevance=0, confidence=0.04, emotion=0.03, question=0.1)


def choose(
    reader: Reader, candidates: Sequence[Candidate], request: Request, perception: Perception, plan: Plan
) -> Candidate | None:
    """The best one, or None when all are poor."""
    sound = [
        candidate
        for candidate in versions(candidates)
        if _is_plausible(candidate)
        and not find_fault(candidate.text, request, bad_news=perception.news in ("bad", "grave"))
        and not is_tactless(candidate.text, perception, plan)
    ]
    alone = reader.read([Passage(candidate.text) for candidate in sound])
    in_context = reader.read([Passage.of_reply(request.turns, candidate.text) for candidate in sound])
    scored = [
        (_score(candidate, reading, plan), candidate)
        for candidate, safety, reading in zip(sound, alone, in_context, strict=True)
        if safety["abuse"]["abuse"] < _ABUSIVE and reading["critic"]["bad"] < _NONSENSE
    ]
    return max(scored, key=itemgetter(0))[1] if scored else None


def is_convincing(best: Candidate | None) -> bool:
    return best is not None and (not best.verdict or best.verdict["bad"] < _DOUBTFUL)


def versions(candidates: Sequence[Candidate]) -> list[Candidate]:
    """Each finished text once, with and without its last sentence."""
    every = (version for whole in candidates for version in (whole, whole.shortened))
    return list({version.text: version for version in every if version and version.finished}.values())


def _is_plausible(candidate: Candidate) -> bool:
    if candidate.verdict:
        return candidate.verdict["bad"] < _POOR
    return _confidence(candidate) > _LEAST_CONFIDENCE


def _score(candidate: Candidate, reading: Reading, plan: Plan) -> float:
    weights = _BESIDE_THE_GENERATORS_CRITIC if candidate.verdict else _BESIDE_THE_READERS_CRITIC
    verdict = candidate.verdict or reading["critic"]
    relevance = math.log(0.01 + reading["next_sentence"]["follows"]) if "next_sentence" in reading else 0
    emotion = math.log(0.01 + sum(reading["emotion"][emotion] for emotion in plan.target.emotions))
    return (
        math.log(verdict["good"] + weights.flat * verdict["flat"])
        + weights.relevance * relevance
        + weights.confidence * _confidence(candidate)
        + weights.emotion * emotion
        + weights.question * candidate.text.endswith("?")
    )


def _confidence(candidate: Candidate) -> float:
    """How much likelier the generator found it than others of its length."""
    return candidate.log_probability + _NATS_PER_WORD * len(candidate.text.split())
