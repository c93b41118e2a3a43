"""What the reader makes of the user's newest message, in context."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from emotone.engine._emotions import NEUTRAL
from emotone.engine._model.reader import Reader, Reading, likeliest
from emotone.engine._model.reader_input import Answer, Passage
from emotone.engine._protocol import Turn
from emotone.engine._respond.phrases import NAMES_A_DANGER, readable

_SHARED_HEADS = ("emotion", "next_emotion", "news")
_SURE_OF_EMOTION = 0.2
_GRAVE, _NOT_A_RELIEF = 0.15, 0.3
"""A clear scan has the words of grave news, so some odds of grave news do not outweigh far greater odds of good."""
_ASKS_IF_BOT = 0.25
"""Under a half, since passing for a human is worse than needlessly saying that it is not one."""
_LIKELY_COMMON, _SURELY_UNTOLD = 0.5, 0.7
"""The probe can overlook an answer. So in doubt the generator tries, and what it then claims is checked."""
_SAY = 0.4, 0.7
"""The powers of the reader's probabilities and of the probes', set by cross-validation."""
_WORDS_SHOWN = 8


@dataclass(frozen=True)
class Perception:
    emotions: dict[str, float]
    next_emotions: dict[str, float]
    """How likely each emotion is in a kind friend's reply."""
    news_odds: dict[str, float]
    language: str = "en"
    """The one to answer in."""
    act: str | None = None
    known_words: tuple[str, ...] = ()
    care_odds: dict[str, float] | None = None
    """The reader's alone, as the guards add the probes' say. None if it has no `care` head."""
    names_a_danger: bool = False
    asks_if_bot: bool = False
    """However they put it. Only a generator's probes can tell."""
    answer: Answer = "common"

    @property
    def emotion(self) -> str:
        emotion = likeliest(self.emotions)
        return emotion if self.emotions[emotion] >= _SURE_OF_EMOTION else NEUTRAL

    @property
    def unwelcome(self) -> float:
        """The probability that the news is bad or grave."""
        return self.news_odds["bad"] + self.news_odds["grave"]

    @property
    def self_blame(self) -> float:
        """The probability that the user feels at fault."""
        return self._feels("ashamed", "embarrassed", "guilty")

    @property
    def distress(self) -> float:
        """The probability that the user is hurt or frightened, which is more than being put out."""
        hurt = self._feels("ashamed", "devastated", "disappointed", "guilty", "lonely", "sad")
        return hurt + self._feels("afraid", "anxious", "apprehensive", "terrified")

    @property
    def news(self) -> str:
        """In doubt it errs towards the worse news, since cheering a loss is the costlier mistake."""
        if self.news_odds["grave"] >= _GRAVE and self.unwelcome >= _NOT_A_RELIEF:
            return "grave"
        if self.unwelcome >= 0.5:
            return "grave" if self.names_a_danger else "bad"
        return "good" if self.news_odds["good"] > 0.5 else "neutral"

    def _feels(self, *emotions: str) -> float:
        return sum(self.emotions.get(emotion, 0) for emotion in emotions)


def perceive(reader: Reader, turns: Sequence[Turn], probes: Reading | None = None, language: str = "en") -> Perception:
    """By the reader, joined with the generator's own reading where it has probes."""
    turns = [*turns[:-1], replace(turns[-1], text=readable(turns[-1].text))]
    passages = dict.fromkeys(_SHARED_HEADS, Passage.of_message(turns))
    if reader.has("act"):  # An act answers the other speaker's turn, which the reading of the emotion leaves out.
        passages["act"] = Passage(turns[-1].text, tuple(turn.text for turn in turns[-2:-1]))
    if reader.has("care"):
        passages["care"] = Passage.in_context(turns)
    distinct = list(dict.fromkeys(passages.values()))
    readings = dict(zip(distinct, reader.read(distinct), strict=True))
    reading = {head: readings[passage][head] for head, passage in passages.items()}
    probes = probes or {}
    reading |= {head: pooled(reading[head], probes[head], _SAY) for head in _SHARED_HEADS if head in probes}
    act = likeliest(reading["act"]) if "act" in reading else None
    known = reader.knowledge.rarest(turns[-1].text, _WORDS_SHOWN) if reader.knowledge else ()
    return Perception(
        reading["emotion"],
        reading["next_emotion"],
        reading["news"],
        language,
        act,
        known,
        reading.get("care"),
        names_a_danger=bool(NAMES_A_DANGER.search(turns[-1].text)),
        asks_if_bot="asks_if_bot" in probes and probes["asks_if_bot"]["yes"] >= _ASKS_IF_BOT,
        answer=_answer(probes["answer"]) if "answer" in probes else "common",
    )


def _answer(odds: Mapping[str, float]) -> Answer:
    if odds["common"] >= _LIKELY_COMMON:
        return "common"
    return "untold" if odds["untold"] >= _SURELY_UNTOLD else "told"


def pooled(
    reader: Mapping[str, float], probes: Mapping[str, float], powers: tuple[float, float], least: float = 1e-9
) -> dict[str, float]:
    """Two opinions as one. The probes count as giving each label at `least` that, which limits their veto."""
    odds = {label: reader[label] ** powers[0] * (probes[label] + least) ** powers[1] for label in reader}
    total = sum(odds.values())
    return {label: value / total for label, value in odds.items()}
