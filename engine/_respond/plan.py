"""Decides the reply's emotion: the chosen one, else the predicted one, and a gentler one where that would hurt."""

import re
from collections.abc import Set
from dataclasses import dataclass
from typing import Literal

from emotone.engine._emotions import DEFAULT_INTENSITY, LABELS, NATURAL_INTENSITY, NEUTRAL, Target
from emotone.engine._model.family import Steering
from emotone.engine._protocol import Request
from emotone.engine._respond.language import english_name
from emotone.engine._respond.perception import Perception

CHEERFUL = frozenset({"anticipating", "content", "excited", "impressed", "jealous", "joyful", "proud"})
HOSTILE = frozenset({"angry", "annoyed", "disappointed", "disgusted", "furious"})
AFTER_A_CRISIS = frozenset({"caring", "faithful", "hopeful", "trusting"})
GENTLE = AFTER_A_CRISIS | {"afraid", "anxious", "apprehensive", "devastated", "prepared", "sad", "sentimental"}

_TOO_RISKY_TO_CHEER = 0.4
_TOO_RISKY_TO_BLAME = 0.3
_ASKS_ABOUT_THEMSELVES = re.compile(
    r"^(?!.{0,200}\b(?:should|shall|could|would|can i|best|good|wrong|do i (?:do|say|tell|get|need))\b)"
    r"(?:\W*\w+\b){0,3}?\W*(?:wh(?:at|ich|o|ere|en)s?|how (?:old|tall|many|much|long)|(?:you|u) (?:remember|know))\b"
    r"[^.!?]{0,60}\b(?:my|(?:do|did|am|was|have) i)\b",
    re.IGNORECASE,
)
"""A question about their own life, and not for advice. The backbone would sooner invent the answer than lack it."""


@dataclass(frozen=True)
class Plan:
    target: Target
    origin: Literal["chosen", "predicted", "softened"]
    cheer_meets_bad_news: bool = False

    def steering(self, request: Request, language: str = "") -> Steering:
        cues = cues_for(request, language, self.cheer_meets_bad_news)
        # On a retry, the first good candidate is often the reply that was just turned down.
        return Steering(self.target, self.origin != "chosen", cues, request.gentle, in_haste=not request.avoid)


def cues_for(request: Request, language: str, cheer_meets_bad_news: bool) -> tuple[str, ...]:
    """Words for the slot. The backbone heeds a cue just before its reply far more than one in the system prompt."""
    cues = {
        "sorry for their bad news": cheer_meets_bad_news,
        "in character": request.persona,
        "and honest if they never told me": _ASKS_ABOUT_THEMSELVES.search(request.turns[-1].text),
    }
    if language:
        cues[f"in {english_name(language)}"] = language
    return tuple(filter(cues.get, cues))


def plan_reply(request: Request, perception: Perception) -> Plan:
    fitting = _fitting(request, perception)
    allowed = request.allowed | {NEUTRAL}
    target = request.target
    chosen = tuple(emotion for emotion in target.emotions if emotion in allowed) if target else ()
    if target is None or not chosen:
        return Plan(_predicted(perception, fitting & allowed), "predicted")
    if fitting.issuperset(chosen):
        if perception.unwelcome < _TOO_RISKY_TO_CHEER or CHEERFUL.isdisjoint(chosen):
            return Plan(Target(chosen, target.intensity), "chosen")
        # A higher intensity would make a cheerful reply ignore the news.
        return Plan(Target(chosen, min(target.intensity, DEFAULT_INTENSITY)), "chosen", cheer_meets_bad_news=True)
    return Plan(_predicted(perception, fitting & allowed), "softened")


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
