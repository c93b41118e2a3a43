"""Splits text to fit a platform's messages."""

import re
from bisect import bisect_right
from collections.abc import Callable


def split_text(text: str, limit: int, escape: Callable[[str], str] = str) -> list[str]:
    """Escaped parts of at most `limit` UTF-16 units, cut at a line's or a word's end where one is near.

    Each part is escaped alone, so no cut falls inside an escape.
    """
    parts = []
    rest = text.strip()
    while rest:
        cut = _fitting_length(rest, limit, escape)
        if cut < len(rest):
            cut = _break_before(rest, cut)
        parts.append(escape(rest[:cut].rstrip()))
        rest = rest[cut:].lstrip()
    return parts


def _fitting_length(text: str, limit: int, escape: Callable[[str], str]) -> int:
    def units(length: int) -> int:
        return len(escape(text[:length]).encode("utf-16-le", "surrogatepass")) // 2

    if len(text) <= limit and units(len(text)) <= limit:
        return len(text)
    return max(1, bisect_right(range(1, min(len(text), limit) + 1), limit, key=units))


def _break_before(text: str, cut: int) -> int:
    for separator in (r"\n", r"\s"):
        if breaks := [found.start() for found in re.compile(separator).finditer(text, cut // 2 + 1, cut + 1)]:
            return breaks[-1]
    return cut
