"""Plain written replies, for when every candidate is poor."""

import random
import tomllib
from pathlib import Path

from emotone.engine._emotions import NEUTRAL
from emotone.engine._protocol import Request
from emotone.engine._respond.faults import earlier_replies
from emotone.engine._respond.perception import Perception
from emotone.engine._respond.plan import Plan

_SURE = {"good": 0.9, "bad": 0.85}
"""Below these, the reply takes no side. A message that stumped the generator often misled the reader too."""
_PERHAPS_UNWELCOME = 0.1
"""From this probability of bad news upwards, a playful reply in the chosen emotion could sting."""

_WRITTEN = tomllib.loads(Path(__file__).with_name("fallbacks.toml").read_text(encoding="utf-8"))
_AT_RISK: dict[str, list[str]] = _WRITTEN.pop("at_risk")
_UNKNOWN: dict[str, list[str]] = _WRITTEN.pop("unknown")
_ABROAD: dict[str, dict[str, list[str]]] = _WRITTEN.pop("abroad")
REPLIES: dict[str, dict[str, list[str]]] = _WRITTEN


def written_reply(request: Request, perception: Perception, plan: Plan, rng: random.Random) -> str:
    """One that fits the news, the emotion and the language, and that this user has not just had."""
    said = earlier_replies(request)
    if request.at_risk or perception.answer == "untold":
        by_language = _AT_RISK if request.at_risk else _UNKNOWN
        return min(by_language.get(perception.language, by_language["en"]), key=said.count)
    if abroad := _ABROAD.get(perception.language):
        return min(abroad["bad" if request.gentle or perception.news in ("bad", "grave") else "other"], key=said.count)
    odds = perception.news_odds["good"] if perception.news == "good" else perception.unwelcome
    doubtful = odds < _SURE.get(perception.news, 0)
    by_emotion = REPLIES["grave" if request.gentle else "neutral" if doubtful else perception.news]
    emotions = plan.target.emotions
    if by_emotion is REPLIES["neutral"] and (plan.origin != "chosen" or perception.unwelcome >= _PERHAPS_UNWELCOME):
        emotions = (NEUTRAL,)
    pools = [by_emotion[emotion] for emotion in (*emotions, "caring", NEUTRAL)]
    for pool in pools:
        if fresh := [reply for reply in pool if reply not in said]:
            return rng.choice(fresh)
    return rng.choice(pools[0])
