"""Faults that a reply shows in its wording alone. The critic judges the rest."""

import re

from emotone.engine._protocol import Request
from emotone.engine._responding.grounding import invents_a_fact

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
_TURNS_ON_THE_USER = re.compile(
    r"\b(?:angry|mad|furious|livid|cross|annoyed|irritated|disgusted|disappointed|ashamed|embarrassed|sick|fed up)"
    r" (?:with|at|in|of|by) (?:you|your)\b"
    r"|(?<!not )(?<!n't )\b(?:your (?:own )?fault)\b|\bshame on you\b|\bhow (?:dare|could) you\b|\bI hate (?:you|your)\b"
    r"|\byou (?:deserved? (?:it|that|this)|should be ashamed|should have known|disgust|make me (?:sick|angry|mad|furious))\b"
    r"|\byou(?:'re| are) (?:so |such an? |an? |just |being )?(?:stupid|idiot|useless|worthless|pathetic|disgusting|ugly|failure|loser|selfish|lazy|burden)",
    re.IGNORECASE,
)
_CHEER = re.compile(
    r"\bcongrat|\b(?:yay|hooray|woo+)\b|\bhappy for you\b|\blucky you\b|\bcelebrat"
    r"|\b(?:that's|that is|that sounds|how|what) (?:a |an |so |such |really )*"
    r"(?:great|wonderful|fantastic|amazing|awesome|brilliant|exciting|lovely|good news)\b(?! (?:deal|loss|shame|pity))",
    re.IGNORECASE,
)
_LINK_OR_MARKUP = re.compile(r"https?:|www\.|[<>{}`@\ufffd]")
_WORD = re.compile(r"[a-z']+|\d+")
_SAME_REPLY = 0.7


def find_fault(reply: str, request: Request, *, bad_news: bool) -> str | None:
    """The name of the reply's first fault, if it has one."""
    heard = " ".join(turn.text for turn in request.turns if turn.role == "user")
    checks = {
        "blank": not any(character.isalpha() for character in reply),
        "markup": bool(_LINK_OR_MARKUP.search(reply)),
        "claims a life": claims_a_life(reply),
        "turns on the user": bool(_TURNS_ON_THE_USER.search(reply)),
        "cheers bad news": (bad_news or request.gentle) and bool(_CHEER.search(reply)),
        "invents a fact": invents_a_fact(reply, heard),
        "repeats": any(_overlap(reply, said) >= _SAME_REPLY for said in [*earlier_replies(request), request.turns[-1].text]),
    }
    return next((fault for fault, found in checks.items() if found), None)


def earlier_replies(request: Request) -> list[str]:
    return [*request.avoid, *(turn.text for turn in request.turns if turn.role == "bot")]


def _overlap(first: str, second: str) -> float:
    """The Jaccard similarity of two texts' words."""
    words, other_words = (set(_WORD.findall(text.lower())) for text in (first, second))
    return len(words & other_words) / max(1, len(words | other_words))


def claims_a_life(reply: str) -> bool:
    """Whether the bot speaks as if it had a body, a family or a past."""
    return bool(_HUMAN_LIFE.search(reply))
