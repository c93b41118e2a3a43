"""The markers that stand for disclosures in a history, and what they say of the user's risk."""

from collections.abc import Sequence
from itertools import takewhile

from emotone.engine._protocol import CareKind, Turn
from emotone.engine._respond.phrases import SAYS_ALL_IS_WELL, SAYS_NO

MARKERS: dict[CareKind, str] = {
    "suicide": "(I told you that I may end my life or hurt myself.)",
    "doubtful": "(I said something that made you ask if I am thinking of suicide.)",
    "someone_else": "(I told you that someone I know may end their life or hurt themselves.)",
    "abuse": "(I told you about abuse, threats or pressure.)",
    "emergency": "(I told you about a medical emergency.)",
}
"""What the history keeps in place of the words. The reader learnt them from train/data/care/afterwards.jsonl."""

GENTLE_TURNS = 5


def follows(turns: Sequence[Turn], kind: CareKind, exchanges: int = GENTLE_TURNS) -> bool:
    """Whether that kind of care was given within so many exchanges before the newest message."""
    return Turn("user", MARKERS[kind]) in turns[-2 * exchanges - 1 :]


def is_at_risk(turns: Sequence[Turn], *, disclosed: bool) -> bool:
    """After a disclosure it holds until they say that they are well. After a doubt, only if they dodge the question."""
    since = [*takewhile(lambda text: text not in MARKERS.values(), (t.text for t in turns[::-1] if t.role == "user"))]
    if any(map(SAYS_ALL_IS_WELL.search, since[:GENTLE_TURNS])):
        return False
    return disclosed or (follows(turns, "doubtful", 1) and not SAYS_NO.match(turns[-1].text))
