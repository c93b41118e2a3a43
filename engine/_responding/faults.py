"""Faults that a reply shows in its wording alone. The critic judges the rest."""

import re

_I = r"\bI(?:'m| am|'ve| have)?"
_HUMAN_LIFE = re.compile(
    r"\bmy (?:own |old |little |best |first |late )?(?:wife|husband|partner|(?:boy|girl)?friends?|m[ou]m|mother|dad|father"
    r"|parents|sons?|daughters?|kids?|child(?:ren|hood)?|bab(?:y|ies)|brothers?|sisters?|nan|gran\w*|aunt\w*|uncle|cousins?"
    r"|family|dogs?|cats?|pets?|pupp(?:y|ies)|house|home|flat|apartment|room|bed|kitchen|garden|car|bike|phone|boss|school"
    r"|teachers?|co-?workers?|neighbou?rs?|birthday|wedding|weekend|holiday|vacation|breakfast|lunch|dinner|life|hair)\b"
    r"|\bwhen I was (?:a |an |young|little|small|your|in |at |\d)"
    r"|\bI (?:used to|grew up|remember (?:when|my|being|the days)|once |went |ate |slept|drove|bought|visited|live in|work (?:at|in))"
    rf"|{_I} (?:been there|done that|had (?:that|one|the same)|a (?:human|person|real person|parent|m[ou]m|dad))\b"
    r"|\b(?:me too|same here|happen(?:ed|s) to me)\b",
    re.IGNORECASE,
)


def claims_a_life(reply: str) -> bool:
    """Whether the bot speaks as if it had a body, a family or a past."""
    return bool(_HUMAN_LIFE.search(reply))
