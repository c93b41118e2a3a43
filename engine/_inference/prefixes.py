"""Keeps each conversation's last prompt in the decoder's terms, so that the next turn computes only what is new."""

from collections.abc import Sequence
from itertools import takewhile

from cachetools import LRUCache

from emotone.engine._inference.cache import HostCache, Prefix


class PrefixCache:
    def __init__(self, cache: HostCache, megabytes: int) -> None:
        self._cache = cache
        self._entries: LRUCache[str, tuple[Sequence[int], Prefix]] = LRUCache(
            megabytes * 2**20, getsizeof=lambda entry: entry[1].nbytes
        )

    def restore(self, key: str, ids: Sequence[int], row: int) -> int:
        """Fill a row with as much of `ids` as is kept, and say how many tokens that is."""
        entry = self._entries.get(key)
        if entry is None:
            return 0
        kept_ids, prefix = entry
        shared = len(list(takewhile(lambda pair: pair[0] == pair[1], zip(ids, kept_ids, strict=False))))
        self._cache.write(row, prefix[:, :, :shared])
        return shared

    def keep(self, key: str, ids: Sequence[int], row: int) -> None:
        prefix = self._cache.read(row, len(ids))
        if prefix.nbytes <= self._entries.maxsize:
            self._entries[key] = (ids, prefix)

    def forget(self, key: str) -> None:
        self._entries.pop(key, None)
