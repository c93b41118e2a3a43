"""Plain written replies, for when every candidate is poor."""

import random
import tomllib
from pathlib import Path

from emotone.engine._protocol import Request
from emotone.engine._respond.faults import earlier_replies
from emotone.engine._respond.perception import Perception
from emotone.engine._respond.plan import CHEERFUL, Plan

_SURE_OF_GOOD_NEWS = 0.9
"""Below this, good news is treated as neutral. A message that stumped the generator often misled the reader too."""
_PERHAPS_UNWELCOME = 0.1
"""From this probability of bad news upwards, no cheerful reply is used."""

_TO_SOMEONE_AT_RISK = (
    "Thank you for saying that. It's a lot to hold alone. Who is the one person you could be with or message today?",
    "I'm listening, and I'm worried for you. Is there anything near you that you could hurt yourself with? Please put "
    "it out of reach, or give it to someone.",
    "Asking for help can feel impossible, and you still deserve it. Many helplines take texts, and you could start "
    'with: "I\'m thinking about suicide and I need to talk." What feels hardest about that?',
    "I want you to stay alive, and a bot isn't enough for this. If the urge grows, call your emergency number and go "
    "to where other people are. What has got you through a bad night before?",
    "A doctor or a counsellor can help with pain like this, even if it hasn't helped before. Who could help you "
    "arrange that?",
)
"""In the order in which they are said."""

REPLIES: dict[str, dict[str, list[str]]] = tomllib.loads(
    Path(__file__).with_name("fallbacks.toml").read_text(encoding="utf-8")
)


def written_reply(request: Request, perception: Perception, plan: Plan, rng: random.Random) -> str:
    """One that fits the news and the emotion, and that this user has not just had."""
    said = earlier_replies(request)
    if request.at_risk:
        return min(_TO_SOMEONE_AT_RISK, key=said.count)
    doubtful = perception.news == "good" and perception.news_odds["good"] < _SURE_OF_GOOD_NEWS
    by_emotion = REPLIES["grave" if request.gentle else "neutral" if doubtful else perception.news]
    emotions = plan.target.emotions
    if by_emotion is REPLIES["neutral"] and perception.unwelcome >= _PERHAPS_UNWELCOME:
        emotions = tuple(emotion for emotion in emotions if emotion not in CHEERFUL)
    pools = [by_emotion[emotion] for emotion in (*emotions, "caring", "neutral")]
    for pool in pools:
        if fresh := [reply for reply in pool if reply not in said]:
            return rng.choice(fresh)
    return rng.choice(pools[0])
