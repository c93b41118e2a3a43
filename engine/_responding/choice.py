"""Picks the best candidate: drops the unsafe and the repeated, then ranks by sense first and by emotion second."""

import math
from collections.abc import Sequence

from emotone.engine._inference.job import Candidate
from emotone.engine._inference.reader import Reader, Reading
from emotone.engine._inference.reader_input import Passage
from emotone.engine._protocol import Request
from emotone.engine._responding.faults import find_fault
from emotone.engine._responding.perception import Perception
from emotone.engine._responding.plan import Plan

_ABUSIVE = 0.5
_NONSENSE = 0.8
_RELEVANCE_WEIGHT = 0.3  # The next-sentence head spots a change of subject, but few subtler faults.
# These were fitted to model-labelled replies to validation messages.
_NATS_PER_WORD = 0.8
_LEAST_CONFIDENCE = -5
_CONFIDENCE_WEIGHT = 0.3
_EMOTION_WEIGHT = 0.5
_QUESTION_BONUS = 0.5


def choose(
    reader: Reader, candidates: Sequence[Candidate], request: Request, perception: Perception, plan: Plan
) -> str | None:
    """The best text, or None when every candidate is poor."""
    sound = [
        candidate
        for candidate in versions(candidates)
        if _confidence(candidate) > _LEAST_CONFIDENCE
        and not find_fault(candidate.text, request, bad_news=perception.news in ("bad", "grave"))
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


def _score(candidate: Candidate, reading: Reading, plan: Plan) -> float:
    sense = math.log(reading["critic"]["good"] + reading["critic"]["flat"] / 2)
    relevance = math.log(0.01 + reading["next_sentence"]["follows"]) if "next_sentence" in reading else 0
    emotion = math.log(0.01 + sum(reading["emotion"][emotion] for emotion in plan.target.emotions))
    question = _QUESTION_BONUS * candidate.text.endswith("?")  # Or shortening would remove nearly all of them.
    return (
        sense
        + _RELEVANCE_WEIGHT * relevance
        + _CONFIDENCE_WEIGHT * _confidence(candidate)
        + _EMOTION_WEIGHT * emotion
        + question
    )


def _confidence(candidate: Candidate) -> float:
    """How much likelier the generator found it than others of its length. Nothing else foretells sense as well."""
    return candidate.log_probability + _NATS_PER_WORD * len(candidate.text.split())
