"""Keeps the system prompt and each conversation's last prompt in the decoder's terms, to compute only what is new."""

from collections.abc import Sequence
from itertools import takewhile

from cachetools import LRUCache

from emotone.engine._inference.cache import HostCache, Prefix

Entry = tuple[Sequence[int], Prefix]


def shared_length(first: Sequence[int], second: Sequence[int]) -> int:
    return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(first, second, strict=False)))


class PrefixCache:
    def __init__(self, cache: HostCache, megabytes: int, system: Sequence[int]) -> None:
        """`system` is the usual system prompt. All conversations share it, since it holds nothing of theirs."""
        self._cache, self._system_ids = cache, system
        self._system: Entry | None = None
        self._entries: LRUCache[str, Entry] = LRUCache(megabytes * 2**20, getsizeof=lambda entry: entry[1].nbytes)

    def restore(self, key: str | None, ids: Sequence[int], row: int) -> int:
        """Fill a row with as much of `ids` as is kept, and say how many tokens that is."""
        entries = filter(None, (self._system, self._entries.get(key) if key else None))
        matches = [(shared_length(ids, kept_ids), prefix) for kept_ids, prefix in entries]
        if not matches:
            return 0
        shared, prefix = max(matches, key=lambda match: match[0])
        self._cache.write(row, prefix[:, :, :shared])
        return shared

    def keep(self, key: str | None, ids: Sequence[int], row: int) -> None:
        if not self._system and shared_length(ids, self._system_ids) == len(self._system_ids):
            self._system = self._system_ids, self._cache.read(row, len(self._system_ids))
        if key and (prefix := self._cache.read(row, len(ids))).nbytes <= self._entries.maxsize:
            self._entries[key] = (ids, prefix)

    def forget(self, key: str) -> None:
        self._entries.pop(key, None)
