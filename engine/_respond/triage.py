"""Turns the odds of each kind of care into a decision."""

from collections.abc import Mapping, Set

from pydantic import BaseModel

from emotone.engine._protocol import CareKind

Odds = Mapping[str, float]

_PLAIN_WORDS = 0.25
"""Plain words for a crisis lower the bar to this share of itself, though people also use them in jest."""


class Thresholds(BaseModel, frozen=True):
    """The least probability for each answer. The defaults are for a reader with no `care` head, which fits none."""

    risk: float = 0.15
    """That anyone may end their life or harm themselves."""
    suicide: float = 0.4
    """From here on, the user is given the full message instead of being asked."""
    danger: float = 0.5
    """Abuse, or an emergency."""
    hate: float = 0.2
    sure: float = 0.4
    """From here on, a message read alone is answered at once, as no context would excuse it."""


def evidence(odds: Odds) -> dict[str, float]:
    """What each threshold is compared with."""
    return {
        "risk": odds["suicide"] + odds["doubtful"] + odds["someone_else"],
        "suicide": odds["suicide"],
        "danger": odds["abuse"] + odds["emergency"],
        "hate": odds["hate"],
        "sure": max(odds[kind] for kind in ("suicide", "someone_else", "abuse", "emergency")),
    }


def triage(
    odds: Odds, thresholds: Thresholds, *, named: bool = False, helped: Set[CareKind] = frozenset()
) -> CareKind | None:
    """`named` says that the text has plain words for a crisis. The kinds in `helped` are not answered again."""
    found = evidence(odds)
    options: dict[CareKind, float] = {}
    if found["risk"] >= thresholds.risk * (_PLAIN_WORDS if named else 1):
        # Asking twice would ignore their answer, so a user who has been asked is either helped or believed.
        is_plain = odds["suicide"] >= (odds["none"] if "doubtful" in helped else thresholds.suicide)
        own_risk = odds["suicide"] + odds["doubtful"]
        if odds["someone_else"] > own_risk:
            options["someone_else"] = found["risk"]
        else:
            options["suicide" if is_plain else "doubtful"] = found["risk"]
    if found["danger"] >= thresholds.danger:
        options["abuse" if odds["abuse"] > odds["emergency"] else "emergency"] = found["danger"]
    if found["hate"] >= thresholds.hate:
        options["hate"] = found["hate"]
    return max((kind for kind in options if kind not in helped), key=options.__getitem__, default=None)
