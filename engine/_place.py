"""What a server's or group's admins decide."""

from collections.abc import Iterable
from typing import NamedTuple

from pydantic import BaseModel

from emotone.engine._emotions import LABELS, NEUTRAL, Target
from emotone.engine._records import Choice

MAX_COOLDOWN_SECONDS = 3600
OFF_BY_DEFAULT = frozenset({"disgusted"})
"""In servers: the emotions that can seem aimed at the user."""


class PlaceSettings(BaseModel, frozen=True):
    """The settings of one server, channel or thread. None inherits from the place around it."""

    talk: bool | None = None
    emotion: Choice = None
    emotions: frozenset[str] | None = None
    persona: str | None = None
    """Empty for the owner's."""
    tag: bool | None = None
    reactions: bool | None = None
    cooldown_seconds: int | None = None
    paused_until: float = 0
    blocked_users: frozenset[str] = frozenset()
    blocked_roles: frozenset[str] = frozenset()

    @property
    def allowed(self) -> frozenset[str]:
        return frozenset(LABELS) if self.emotions is None else self.emotions | {NEUTRAL}

    @property
    def default_target(self) -> Target | None:
        return self.emotion if isinstance(self.emotion, Target) and self.allows(self.emotion) else None

    def allows(self, target: Target) -> bool:
        return self.allowed.issuperset(target.emotions)


class Usage(NamedTuple):
    """How much a server or group used the bot in some span of time."""

    replies: int
    people: int
    replies_here: int
    """In one channel or topic, with its threads."""


def inherit(widest_first: Iterable[PlaceSettings]) -> PlaceSettings:
    """The narrowest setting wins, except that a channel cannot lift its server's pause or blocks."""
    merged = PlaceSettings()
    for place in widest_first:
        changes = {name: value for name, value in place if value is not None}
        changes["paused_until"] = max(merged.paused_until, place.paused_until)
        changes["blocked_users"] = merged.blocked_users | place.blocked_users
        changes["blocked_roles"] = merged.blocked_roles | place.blocked_roles
        merged = merged.model_copy(update=changes)
    return merged


def with_safe_emotions(place: PlaceSettings) -> PlaceSettings:
    """Turn off the emotions in OFF_BY_DEFAULT, unless the admins listed them or made one the default."""
    if place.emotions is not None:
        return place
    off = OFF_BY_DEFAULT.difference(place.emotion.emotions if isinstance(place.emotion, Target) else ())
    return place.model_copy(update={"emotions": frozenset(LABELS) - off})


def name_emotions(allowed: frozenset[str]) -> str:
    """Describe the allowed emotions, by listing either them or the exceptions, whichever is shorter."""
    off = frozenset(LABELS) - allowed
    if len(off) >= len(allowed):
        return ", ".join(sorted(allowed))
    return f"all but {', '.join(sorted(off))}" if off else "all"
