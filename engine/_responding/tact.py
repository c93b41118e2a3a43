"""The news comes before the target: a reply in an emotion that goes against it must show that it was heard."""

import re

from emotone.engine._responding.perception import Perception
from emotone.engine._responding.phrases import any_of
from emotone.engine._responding.plan import Plan, is_cheer_for_bad_news

_SURELY_GOOD = 0.8
_OPENING = re.compile(r"(?:\S+\s+){0,3}.*?(?:[.!?]|$)")
"""The first sentence, or two where the first is a mere "Oh!"."""
_SYMPATHY = any_of(
    "oh (?:no|dear)|ugh|ouch|oof|sorry|poor|no fun|not (?:fair|easy|good|fun|okay)",
    "(?:what|such|that's) a (?:lot|mess|drag)|(?:crush|discourag|embarrass|infuriat|irritat)ing",
    "rough|tough|awful|horrible|terrible|rotten|miserable|unfair|cruel|grim|harsh|nasty|rude|sad|heavy|lonely",
    "(?<!not )bad|(?<!your )hard",
    "shame|pity|blow|loss|letdown|setback|nuisance|hassle|nightmare|pain\\w*|hurt\\w*|sting\\w*|gutt\\w+|awkward",
    "(?:frustrat|annoy|exhaust|disappoint|upsett|worry|drain|tir|madden|frighten|heartbreak)ing|stressful|scary",
)
_IMPLIES_HARDSHIP = any_of(
    "for (?:not giving up|sticking (?:with|at)|keeping (?:at|going)|(?:push|gett)ing through|carrying on|coping)",
    "envy (?:the |those )?(?:people|anyone|everyone) who (?:don't|doesn't|never) ha(?:ve|s) to",
)
_DISMAY = any_of(
    "oh no|I'm (?:so |really )?sorry",
    "(?:that's|that is|that sounds|how|what) (?:an? |so |such |really )*"
    "(?:sad|heartbreaking|devastating|awful|horrible|terrible|gross|disgusting|revolting|letdown|shame)",
)


def is_tactless(reply: str, perception: Perception, plan: Plan) -> bool:
    found = _OPENING.match(reply)
    opening = found[0] if found else reply
    if is_cheer_for_bad_news(plan.target.emotions, perception):
        return not (_SYMPATHY.search(opening) or _IMPLIES_HARDSHIP.search(reply))
    return perception.news_odds["good"] >= _SURELY_GOOD and bool(_DISMAY.search(opening))
