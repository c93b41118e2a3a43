"""Builds a pattern from a list of phrases, and holds the plain words for a crisis."""

import re


def any_of(*phrases: str) -> re.Pattern[str]:
    """Matches any of these patterns as whole words, in any letter case and with either apostrophe."""
    pattern = "|".join(phrases).replace("'", "['\N{RIGHT SINGLE QUOTATION MARK}]")
    return re.compile(rf"\b(?:{pattern})\b", re.IGNORECASE)


NAMES_A_CRISIS = any_of(
    "(?:kill|hurt|harm|cut|hang|burn|starv|off|end|drown|shoot|poison)[a-z]* m[ye] ?self",
    "kms|(?:unaliv|s[uiew]{1,3}[cs]+[iy]?d|sewer ?slid|self[- ]?harm|overdos)[a-z]*",
    "(?:end|take|ending|taking) (?:my (?:own )?life|it all)",
    "(?:wan[a-z]*|wish|deserve|ready|like) (?:to |I (?:was|were|could) )?(?:just )?(?:die|be dead|dead)",
    "better off (?:dead|without me)|no (?:reason|point) (?:to|in) (?:live|living|being alive)",
    "(?:don'?t|do not) wan[a-z]* (?:to )?(?:live|be alive|exist|wake up|be here)",
)
