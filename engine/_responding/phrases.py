"""Builds a pattern from a list of phrases."""

import re


def any_of(*phrases: str) -> re.Pattern[str]:
    """Matches any of these patterns as whole words, in any letter case and with either apostrophe."""
    pattern = "|".join(phrases).replace("'", "['\N{RIGHT SINGLE QUOTATION MARK}]")
    return re.compile(rf"\b(?:{pattern})\b", re.IGNORECASE)
