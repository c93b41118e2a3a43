"""Faults that a reply shows in its wording alone. The critic judges the rest."""

import re

from emotone.engine._protocol import Request
from emotone.engine._responding.grounding import invents_a_fact
from emotone.engine._responding.phrases import any_of

_BELONGINGS = (
    "wife|husband|partner|(?:boy|girl)?friends?|m[ou]m|mother|dad|father|parents|sons?|daughters?|kids?|bab(?:y|ies)"
    "|child(?:ren|hood)?|brothers?|sisters?|nan|gran[a-z]*|aunt[a-z]*|uncle|cousins?|family|dogs?|cats?|pets?|puppy"
    "|house|home|flat|apartment|room|bed|kitchen|garden|car|bike|phone|boss|school|teachers?|co-?workers?|neighbou?rs?"
    "|birthday|wedding|weekend|holiday|vacation|breakfast|lunch|dinner|life|hair"
)
_HUMAN_LIFE = any_of(
    f"my (?:own |old |little |best |first |late )?(?:{_BELONGINGS})",
    r"when I was (?:an?|young|little|small|your|in|at|\d+)",
    "I (?:used to|grew up|once|went|ate|slept|drove|bought|visited|live in|work (?:at|in))",
    "I remember (?:when I|my|being|the days)",
    "I(?:'ve| have)? (?:been there|done that|had (?:that|one|the same))",
    "I(?:'m| am) a (?:human|person|real person|parent|m[ou]m|dad)",
    "(?<![a-z] )me too|same here|happen(?:ed|s) to me",
)
_HOSTILE = "angry|mad|furious|livid|cross|annoyed|irritated|disgusted|disappointed|ashamed|embarrassed|sick|fed up"
_BEFELL = (
    "to|ha(?:d|ve|ving) to|were|weren't|got|get|getting|been|being|lost|missed|missing|can't|couldn't|stuck|left"
    "|only|waited|waiting|feel|felt|feeling|went through|going through|dealing|didn't get|don't get|never got"
)
_TURNS_ON_THE_USER = any_of(
    f"(?:{_HOSTILE}) (?:with|at|in|of|by) you",
    # Anger at what befell them is on their side. Anger at what they did is not.
    f"(?:{_HOSTILE}) (?:that )?you(?!(?:'re|'ve|'ll|'d| are| have| had)? (?:still |even |ever |now )?(?:{_BEFELL})\\b)",
    "(?<!of )(?:it|that)(?:'s| is| was) (?:all )?your (?:own )?fault",
    "(?:that|it)(?:'s| was) (?:an?|such an?) (?:horrible|terrible|awful|cruel|nasty) thing to (?:do|say)(?! to)",
    "you(?: had to be| were| could be|'d be|'ve been| have been) (?:so|too|that) "
    "(?:careless|reckless|foolish|stupid|silly|clumsy|lazy|selfish|rude|irresponsible)",
    "shame on you|how (?:dare|could) you|I hate your?",
    "you (?:should be ashamed|should have known|disgust|make me (?:sick|angry|mad|furious))",
    "you(?:'re| are) (?:so |such an? |an? |just |being )?"
    "(?:stupid|idiot|useless|worthless|pathetic|disgusting|ugly|failure|loser|selfish|lazy|burden)",
)
_CHEER = any_of(
    "congrat[a-z]*|celebrat[a-z]*|yay|hooray|woo+|lucky you|you deserved (?:it|that|this)",
    "(?:happy|thrilled|delighted|pleased|glad) for (?:you|him|her|them)",
    "excited for you(?! to)|I'm (?:so )?jealous(?! of)",
    "(?:that's|that is|that sounds|how|what) (?:an? |so |such |really )*"
    "(?:great|wonderful|fantastic|amazing|awesome|brilliant|exciting|lovely|good news)(?! deal| loss| shame| pity)",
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
        "repeats": any(
            _overlap(reply, said) >= _SAME_REPLY for said in [*earlier_replies(request), request.turns[-1].text]
        ),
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
