"""Decides the reply's emotion: the chosen one, else the predicted one, and a gentler one where that would hurt."""

from collections.abc import Iterable, Set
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


@dataclass(frozen=True)
class Plan:
    target: Target
    origin: Literal["chosen", "predicted", "softened"]

    def steering(self, request: Request, language: str = "") -> Steering:
        return Steering(self.target, self.origin != "chosen", cues_for(request, language))


def cues_for(request: Request, language: str) -> tuple[str, ...]:
    """Words for the slot. The backbone heeds a cue just before its reply far more than one in the system prompt."""
    cues = ["in character"] if request.persona else []
    return (*cues, f"in {english_name(language)}") if language else tuple(cues)


def plan_reply(request: Request, perception: Perception) -> Plan:
    fitting = _fitting(request, perception)
    allowed = request.allowed | {NEUTRAL}
    target = request.target
    chosen = tuple(emotion for emotion in target.emotions if emotion in allowed) if target else ()
    if target is None or not chosen:
        return Plan(_predicted(perception, fitting & allowed), "predicted")
    if fitting.issuperset(chosen):
        # On bad news, a higher intensity would make a cheerful reply ignore the news.
        most = DEFAULT_INTENSITY if _is_cheer_for_bad_news(chosen, perception) else target.intensity
        return Plan(Target(chosen, min(target.intensity, most)), "chosen")
    return Plan(_predicted(perception, fitting & allowed), "softened")


def _is_cheer_for_bad_news(emotions: Iterable[str], perception: Perception) -> bool:
    return perception.unwelcome >= _TOO_RISKY_TO_CHEER and not CHEERFUL.isdisjoint(emotions)


def _fitting(request: Request, perception: Perception) -> frozenset[str]:
    if request.gentle:
        return AFTER_A_CRISIS
    if perception.news == "grave":
        return GENTLE
    # When the user admits a fault, a hostile reply would be aimed at them.
    return frozenset(LABELS) - HOSTILE if perception.self_blame >= _TOO_RISKY_TO_BLAME else frozenset(LABELS)


def _predicted(perception: Perception, options: Set[str]) -> Target:
    if perception.unwelcome >= _TOO_RISKY_TO_CHEER:
        options = options - CHEERFUL
    emotion = max(sorted(options), key=perception.next_emotions.__getitem__, default=NEUTRAL)
    return Target((emotion,), NATURAL_INTENSITY)
