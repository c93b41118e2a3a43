"""Decides when to remind a user that they are talking to a bot: each day, and after every three hours of talk."""

from typing import NamedTuple

from cachetools import TTLCache

from emotone.engine._chat.policy import TRANSLATIONS
from emotone.engine._conversation import Conversation, person
from emotone.engine._pacing import MAX_TRACKED, Clock
from emotone.engine._records import Snapshot

_STILL_A_BOT = "A reminder: I'm a bot, not a person."
_HOUR = 3600
_DAY = 24 * _HOUR
_OF_TALK = 3 * _HOUR


class _Talk(NamedTuple):
    """A stretch of talk, with no pause of an hour in it."""

    start: float
    last: float

    def continued(self, at: float) -> "_Talk":
        return _Talk(self.start if at - self.last < _HOUR else at, at)

    @property
    def reminders(self) -> float:
        return (self.last - self.start) // _OF_TALK


class Reminders:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._talks = TTLCache[tuple[str, str], _Talk](MAX_TRACKED, _DAY, clock)
        self._languages = TTLCache[tuple[str, str], str](MAX_TRACKED, _DAY, clock)

    def due(self, user: Conversation, snapshot: Snapshot, language: str) -> str | None:
        """Counts one reply. After a restart, the history shows for how long the talk has gone on."""
        now, before = self._clock(), self._talks.get(person(user))
        if before is None:
            before = _Talk(0, 0)
            for exchange in snapshot.exchanges:
                before = before.continued(exchange.at)
        talk = self._talks[person(user)] = before.continued(now)
        is_due = now // _DAY != before.last // _DAY or talk.reminders > before.reminders
        if language in TRANSLATIONS:
            # The guards miss much in another language, so its first reply says where to find help.
            is_due |= self._languages.get(person(user)) != language
            self._languages[person(user)] = language
            return TRANSLATIONS[language]["reminder_of_a_bot"] if is_due else None
        return _STILL_A_BOT if is_due and snapshot.profile.told else None  # A new user gets the first-use notice.

    def count_first_use(self, user: Conversation) -> None:
        """The first-use notice says that it is a bot, so the day needs no reminder."""
        self._talks[person(user)] = _Talk(self._clock(), self._clock())

    def forget(self, user: Conversation) -> None:
        self._talks.pop(person(user), None)
        self._languages.pop(person(user), None)
