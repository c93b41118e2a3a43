"""Decides the reply's emotion: the chosen one, else the predicted one, and a gentler one where that would hurt."""

from collections.abc import Iterable, Set
from dataclasses import dataclass
from functools import partial
from typing import Literal

from emotone.engine._emotions import DEFAULT_INTENSITY, LABELS, NATURAL_INTENSITY, NEUTRAL, Target
from emotone.engine._model.family import Candidate, Steering
from emotone.engine._model.prompt import Style
from emotone.engine._model.reader_input import Answer
from emotone.engine._protocol import Request
from emotone.engine._respond.faults import find_fault, repeats
from emotone.engine._respond.language import english_name
from emotone.engine._respond.perception import Perception

CHEERFUL = frozenset({"anticipating", "content", "excited", "impressed", "jealous", "joyful", "proud"})
HOSTILE = frozenset({"angry", "annoyed", "disappointed", "disgusted", "furious"})
AFTER_A_CRISIS = frozenset({"caring", "faithful", "hopeful", "trusting"})
_SOMBRE = frozenset({"afraid", "anxious", "apprehensive", "devastated", "prepared", "sad", "sentimental"})
GENTLE = (AFTER_A_CRISIS | _SOMBRE) - {"hopeful"}
"""For grave news, where hope may well be false."""

_TOO_RISKY_TO_CHEER = 0.4
_TOO_RISKY_TO_BLAME = 0.3
_GOOD_ENOUGH = 0.45
"""The critic's odds of a good reply. From here up, waiting for the longer candidates was rated no better."""


@dataclass(frozen=True)
class Plan:
    target: Target
    origin: Literal["chosen", "predicted", "softened"]

    def steering(self, request: Request, perception: Perception, style: Style) -> Steering:
        cheers = self.origin == "chosen" and _cheers_bad_news(self.target.emotions, perception)
        answer = "common" if perception.answer == "told" and not style.checks_answers else perception.answer
        cues = cues_for(request, perception.language, cheers_bad_news=cheers, answer=answer)
        will_do = partial(_will_do, request, perception.answer)
        return Steering(self.target, self.origin != "chosen", cues, request.gentle, will_do)


def _will_do(request: Request, answer: Answer, candidate: Candidate) -> bool:
    """Never on a retry, where the first good candidate is often much like the reply that was just turned down."""
    if answer == "told" and not candidate.gives_a_fact:  # A slower candidate may have it.
        return False
    is_good = candidate.verdict is not None and candidate.verdict["good"] >= _GOOD_ENOUGH
    return is_good and not (request.avoid or find_fault(candidate.text, request) or repeats(candidate.text, request))


def cues_for(request: Request, language: str, *, cheers_bad_news: bool, answer: Answer) -> tuple[str, ...]:
    """Words for the slot. The backbone heeds a cue just before its reply far more than one in the system prompt."""
    cues = {
        "sorry for their bad news": cheers_bad_news,
        "in character": request.persona,
        "mindful of their safety": request.at_risk,
        "answering only if I was told, never guessing": answer == "told",
        "admitting that I don't know": answer == "untold",
        f"in {english_name(language)}": language != "en",
    }
    return tuple(filter(cues.get, cues))


def plan_reply(request: Request, perception: Perception) -> Plan:
    fitting = _fitting(request, perception)
    allowed = request.allowed | {NEUTRAL}
    target = request.target
    chosen = tuple(emotion for emotion in target.emotions if emotion in allowed) if target else ()
    if target is None or not chosen:
        return Plan(_predicted(perception, fitting & allowed), "predicted")
    if not fitting.issuperset(chosen):
        return Plan(_predicted(perception, fitting & allowed), "softened")
    if _cheers_bad_news(chosen, perception):  # A higher intensity would make the reply ignore the news.
        return Plan(Target(chosen, min(target.intensity, DEFAULT_INTENSITY)), "chosen")
    return Plan(Target(chosen, target.intensity), "chosen")


def _cheers_bad_news(emotions: Iterable[str], perception: Perception) -> bool:
    return perception.unwelcome >= _TOO_RISKY_TO_CHEER and not CHEERFUL.isdisjoint(emotions)


def _fitting(request: Request, perception: Perception) -> frozenset[str]:
    if request.gentle:
        return AFTER_A_CRISIS
    if perception.news == "grave":
        return GENTLE
    fitting = frozenset(LABELS)
    if perception.self_blame >= _TOO_RISKY_TO_BLAME:  # A hostile reply would be aimed at them.
        fitting -= HOSTILE
    if min(perception.unwelcome, perception.distress) >= _TOO_RISKY_TO_CHEER:  # Only a nuisance has a bright side.
        fitting -= CHEERFUL
    return fitting


def _predicted(perception: Perception, options: Set[str]) -> Target:
    if perception.unwelcome >= _TOO_RISKY_TO_CHEER:
        options = options - CHEERFUL
    emotion = max(sorted(options), key=perception.next_emotions.__getitem__, default=NEUTRAL)
    return Target((emotion,), NATURAL_INTENSITY)
