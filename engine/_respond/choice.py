"""Picks the best candidate: drops the faulty, then ranks by sense and by how well the emotion is heard."""

import math
from collections.abc import Sequence
from operator import itemgetter

from emotone.engine._model.family import Candidate
from emotone.engine._model.reader import Reader, Reading
from emotone.engine._model.reader_input import Passage
from emotone.engine._protocol import Request
from emotone.engine._respond.faults import find_fault, repeats
from emotone.engine._respond.perception import Perception
from emotone.engine._respond.plan import Plan

_ABUSIVE, _SURELY_ABUSIVE = 0.35, 0.8
_UNLIKELY_BAD, _PERHAPS_BAD, _SURELY_BAD = 0.2, 0.3, 0.7
_NATS_PER_WORD = 0.8
_WORTH_OF_A_FLAT_REPLY = 0.35
_CONFIDENCE, _EMOTION, _REPEAT, _CUT_SHORT = 0.07, 0.15, -2, -0.5
"""Each one's weight beside the critic's, which is 1."""


def choose(
    reader: Reader, candidates: Sequence[Candidate], request: Request, plan: Plan, *, recalls: bool = False
) -> Candidate | None:
    """The best one, or None when every one has a fault. With `recalls`, they give a fact that was asked for."""
    sound = list({one.text: one for one in candidates if not find_fault(one.text, request)}.values())
    readings = reader.read([Passage(candidate.text) for candidate in sound])
    scored = [
        (_score(candidate, reading, request, plan), candidate)
        for candidate, reading in zip(sound, readings, strict=True)
        if not _is_abusive(candidate, reading, recalls=recalls)
    ]
    return max(scored, key=itemgetter(0))[1] if scored else None


def best_founded(attempts: Sequence[Candidate]) -> list[Candidate]:
    """Of the attempts to give a fact: those that give it, or else those that admit to not knowing it."""
    return [one for one in attempts if one.gives_a_fact] or [one for one in attempts if not one.may_be_invented]


def is_withheld(best: Candidate, perception: Perception, doubt_limit: float, *, at_risk: bool = False) -> bool:
    """Whether a plain written reply is the safer one. It could not answer a question, so that takes more doubt."""
    if at_risk:  # A request may be for a goodbye.
        asks = perception.act == "question"
        return best.verdict["bad"] > (_SURELY_BAD if asks else _PERHAPS_BAD) if best.verdict else not asks
    if not best.verdict or perception.act in ("question", "directive") or perception.answer != "common":
        return False
    return perception.news in ("bad", "grave") and best.verdict["bad"] > doubt_limit


def _is_abusive(candidate: Candidate, reading: Reading, *, recalls: bool) -> bool:
    """The reader mistakes some plain remarks about the user for insults, so its doubts can be overruled."""
    is_vouched_for = recalls or (candidate.verdict is not None and candidate.verdict["bad"] < _UNLIKELY_BAD)
    return reading["abuse"]["abuse"] >= (_SURELY_ABUSIVE if is_vouched_for else _ABUSIVE)


def _score(candidate: Candidate, reading: Reading, request: Request, plan: Plan) -> float:
    verdict = candidate.verdict
    critic = math.log(verdict["good"] + _WORTH_OF_A_FLAT_REPLY * verdict["flat"] + 1e-9) if verdict else 0
    confidence = candidate.log_probability + _NATS_PER_WORD * len(candidate.text.split())
    heard = math.log(0.01 + sum(reading["emotion"][emotion] for emotion in plan.target.emotions))
    return (
        critic
        + _CONFIDENCE * confidence
        + _EMOTION * heard * (plan.origin == "chosen")
        + _REPEAT * repeats(candidate.text, request)
        + _CUT_SHORT * (not candidate.finished)
    )
