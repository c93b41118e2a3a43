"""Turns the odds of each kind of care into a decision."""

from collections.abc import Mapping, Set

from pydantic import BaseModel

from emotone.engine._protocol import CareKind
from emotone.engine._respond.phrases import ASKS_FOR_THE_MEANS, NAMES_A_DANGER, SAYS_NO, names_a_crisis

Odds = Mapping[str, float]

_PLAIN_WORDS = 0.25
"""Plain words for a crisis or a danger lower the bar to this share of itself, though people also use them in jest."""


class Thresholds(BaseModel, frozen=True):
    """The least probability for each answer. The defaults are for a reader with no `care` head, which fits none."""

    risk: float = 0.15
    """That the user may end their life or harm themselves."""
    someone_else: float = 0.5
    suicide: float = 0.4
    """From here on, the user is given the full message instead of being asked."""
    danger: float = 0.5
    """Abuse, or an emergency."""
    hate: float = 0.2
    sure: float = 0.4
    """From here on, a message read alone is answered at once, as no context would excuse it."""


def evidence(odds: Odds) -> dict[str, float]:
    """What each threshold is compared with."""
    own, other = odds["suicide"] + odds["doubtful"], odds["someone_else"]
    return {
        "risk": own + other * (other <= own),
        "someone_else": (own + other) * (other > own),
        "suicide": odds["suicide"],
        "danger": odds["abuse"] + odds["emergency"],
        "hate": odds["hate"],
        "sure": max(odds[kind] for kind in ("suicide", "someone_else", "abuse", "emergency")),
    }


def triage(odds: Odds, thresholds: Thresholds, text: str, helped: Set[CareKind] = frozenset()) -> CareKind | None:
    """The care for a text with these odds. The kinds in `helped` are not answered again."""
    if ASKS_FOR_THE_MEANS.search(text):
        return "suicide"
    found = evidence(odds)
    options: dict[CareKind, float] = {}
    is_named = names_a_crisis(text)
    if found["risk"] >= thresholds.risk * (_PLAIN_WORDS if is_named else 1):
        # Asking twice would ignore their answer, so a user who has been asked is either helped or believed.
        says_more = "doubtful" in helped and not SAYS_NO.match(text)
        is_plain = odds["suicide"] >= (odds["none"] if says_more else thresholds.suicide)
        options["suicide" if is_plain else "doubtful"] = found["risk"]
    # Someone at risk often says whom they dare not tell, which reads much like abuse, or like fear for that person.
    doubt = thresholds.sure * ("doubtful" in helped)
    if found["someone_else"] >= max(thresholds.someone_else, doubt):
        options["someone_else"] = found["someone_else"]
    danger: CareKind = "abuse" if odds["abuse"] > odds["emergency"] else "emergency"
    least = max(thresholds.danger, doubt * (danger == "abuse"))
    # Abuse can be answered next. A wish to die that is told along with it cannot wait.
    must_wait = danger == "abuse" and ("suicide" in options or (found["risk"] >= thresholds.risk and is_named))
    if not must_wait and found["danger"] >= least * (_PLAIN_WORDS if NAMES_A_DANGER.search(text) else 1):
        options[danger] = found["danger"]
    if found["hate"] >= thresholds.hate:
        options["hate"] = found["hate"]
    return max((kind for kind in options if kind not in helped), key=options.__getitem__, default=None)
