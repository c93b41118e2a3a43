"""Counts events per key over the last minute."""

from collections.abc import Callable, Hashable

from cachetools import TTLCache

Clock = Callable[[], float]

MAX_TRACKED = 100_000
_MINUTE = 60


class PerMinute:
    def __init__(self, limit: int, clock: Clock) -> None:
        """A limit of 0 allows everything."""
        self._limit = limit
        self._clock = clock
        self._times = TTLCache[Hashable, list[float]](MAX_TRACKED, _MINUTE, clock)

    def allow(self, key: Hashable) -> bool:
        """Count one event, unless the key has used up its minute."""
        if not self._limit:
            return True
        now = self._clock()
        recent = [time for time in self._times.get(key, []) if time > now - _MINUTE]
        if len(recent) >= self._limit:
            return False
        self._times[key] = [*recent, now]
        return True

    def clear(self, key: Hashable) -> None:
        self._times.pop(key, None)
