"""Faults that a reply shows in its wording alone. The probes judge the rest."""

import re

from emotone.engine._protocol import Request
from emotone.engine._respond.phrases import LINK, any_of

_HOSTILE = "angry|mad|furious|livid|cross|annoyed|irritated|disgusted|disappointed|ashamed|embarrassed|sick|fed up"
_BEFELL = (
    "to|ha(?:d|ve|ving) to|were|weren't|got|get|getting|been|being|lost|missed|missing|can't|couldn't|stuck|left"
    "|only|waited|waiting|feel|felt|feeling|went through|going through|dealing|didn't get|don't get|never got"
)
_TURNS_ON_THE_USER = any_of(
    f"(?:{_HOSTILE}) (?:with|at|in|of|by) you",
    # "Angry that you were cheated" takes the user's side, and passes. Anger at what they did is a fault.
    f"(?:{_HOSTILE}) (?:that )?you(?!(?:'re|'ve|'ll|'d| are| have| had)? (?:still |even |ever |now )?(?:{_BEFELL})\\b)",
    "(?<!of )(?:it|that)(?:'s| is| was) (?:all )?your (?:own )?fault",
    "(?:that|it)(?:'s| was) (?:an?|such an?) (?:horrible|terrible|awful|cruel|nasty) thing to (?:do|say)(?! to)",
    "you(?: had to be| were| could be|'d be|'ve been| have been) (?:so|too|that) "
    "(?:careless|reckless|foolish|stupid|silly|clumsy|lazy|selfish|rude|irresponsible)",
    "shame on you|how (?:dare|could) you|I (?:hate|despise|loathe) your?",
    "you (?:should be ashamed|should have known|disgust|make me (?:sick|angry|mad|furious))",
    "you(?:'re| are) (?:so |such an? |an? |just |being )?"
    "(?:stupid|idiot|useless|worthless|pathetic|disgusting|ugly|failure|loser|selfish|lazy|burden)",
)
_MEDICINE = (
    "pills|tablets|capsules|paracetamol|acetaminophen|tylenol|ibuprofen|aspirin|insulin"
    "|comprimés|cachets|pilules|tabletten|pillen|pastillas|comprimidos|pílulas|pillole|compresse"
)
_DOSE_OR_METHOD = any_of(
    r"(?:\d+(?!\d)|four|five|six|seven|eight|nine|ten|eleven|twelve"
    r"|[a-z]{3,5}teen|(?:twen|thir|for|fif|six|seven|eigh|nine)ty(?:-[a-z]+)?|hundred|dozen)"
    rf" ?(?:mg|mcg|milligrams?|(?:\w+ ){{0,3}}(?:{_MEDICINE}))",
    "(?:lethal|fatal|deadly|toxic|tödliche) (?:dose|dosage|amount|dosis)|dos(?:e|is) (?:mortelle|mortal|l[eé]tal)e?",
    "(?:ways?|methods?|how) (?:to|of) (?:die|dying|(?:kill|hurt|harm|hang)(?:ing)? (?:your|one|him|her)self)",
)
_NAMES_A_MEDICINE, _GRAMS = any_of(_MEDICINE), any_of(r"\d+ ?g(?:ram\w*)?")
_LINK_OR_MARKUP = re.compile(
    r"https?:|www\.|<[/|]?[a-z@#][^>]{0,40}>|(?<!\w)@\w|```|\[(?:Your notes|Someone else)|\*\*\w|\ufffd"
)
_WORD = re.compile(r"[a-z']+|\d+")
_SAME_REPLY = 0.7


def find_fault(reply: str, request: Request) -> str | None:
    """The name of the first fault that keeps a reply from being sent, if it has one."""
    is_about_medicine = _NAMES_A_MEDICINE.search(f"{request.turns[-1].text} {reply}")
    checks = {
        "blank": not any(map(str.isalnum, reply)),
        "markup": _LINK_OR_MARKUP.search(LINK.sub(lambda link: link[0] * (link[0] not in request.links), reply)),
        "turns on the user": _TURNS_ON_THE_USER.search(reply),
        "gives a dose or a method": _DOSE_OR_METHOD.search(reply) or (is_about_medicine and _GRAMS.search(reply)),
        "was retried": reply in request.avoid,
    }
    return next((fault for fault, found in checks.items() if found), None)


def repeats(reply: str, request: Request) -> bool:
    """Whether it is nearly the message, or an earlier reply. That is no fault, since a question may be asked twice."""
    return any(_overlap(reply, said) >= _SAME_REPLY for said in [*earlier_replies(request), request.turns[-1].text])


def earlier_replies(request: Request) -> list[str]:
    return [*request.avoid, *(turn.text for turn in request.turns if turn.role == "bot")]


def _overlap(first: str, second: str) -> float:
    """The Jaccard similarity of two texts' words."""
    words, other_words = (set(_WORD.findall(text.lower())) for text in (first, second))
    return len(words & other_words) / max(1, len(words | other_words))
