"""Ways to limit a rate and to take turns, by key. Each keeps only the keys that are in use."""

import asyncio
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime, tzinfo
from typing import Any
from weakref import WeakValueDictionary
from zoneinfo import ZoneInfo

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

    def seconds_left(self, key: Hashable) -> float:
        """Until a key that was just refused is allowed again."""
        return min(self._times.get(key, []), default=0) + _MINUTE - self._clock()

    def clear(self, key: Hashable) -> None:
        self._times.pop(key, None)


class Locks:
    def __init__(self) -> None:
        self._locks: WeakValueDictionary[Hashable, asyncio.Lock] = WeakValueDictionary()

    def __getitem__(self, key: Hashable) -> asyncio.Lock:
        return self._locks.setdefault(key, asyncio.Lock())


@dataclass
class Spot:
    """A place in a line."""

    ahead: "asyncio.Future[Any] | None"
    """Done once all who joined earlier have left."""
    tasks: list[asyncio.Task[Any]] = field(default_factory=list)
    """The place is kept until these have ended too."""

    async def reached(self) -> None:
        if self.ahead and not self.ahead.done():
            await asyncio.wait([self.ahead])


class Lines:
    """Keeps the order of arrival. Unlike with a lock, whoever has joined can work while waiting, or leave early."""

    def __init__(self) -> None:
        self._ends: dict[Hashable, asyncio.Future[Any]] = {}
        self._spots: dict[tuple[Hashable, object], Spot] = {}

    @contextmanager
    def join(self, key: Hashable) -> Iterator[Spot]:
        """A task that is in the line already keeps the spot that it has."""
        holder = key, asyncio.current_task()
        if holder in self._spots:
            yield self._spots[holder]
            return
        spot = self._spots[holder] = Spot(self._ends.get(key))
        left = self._ends[key] = asyncio.get_running_loop().create_future()

        def leave(_: object = None) -> None:
            if awaited := next((each for each in (spot.ahead, *spot.tasks) if each and not each.done()), None):
                awaited.add_done_callback(leave)
                return
            left.set_result(None)
            if self._ends[key] is left:
                del self._ends[key]

        try:
            yield spot
        finally:
            del self._spots[holder]
            leave()

    async def drain(self) -> None:
        if self._ends:
            await asyncio.wait(self._ends.values())


def time_zone_named(name: str | None) -> tzinfo:
    """`name` is such as `Europe/Paris` or `UTC+02:00`. A user who has set none gets UTC."""
    if name and name.startswith(("UTC+", "UTC-")):
        return datetime.strptime(name, "UTC%z").tzinfo or UTC
    return ZoneInfo(name or "UTC")
