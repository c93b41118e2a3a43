"""What the reader makes of the user's newest message, in context."""

from collections.abc import Sequence
from dataclasses import dataclass

from emotone.engine._emotions import NEUTRAL
from emotone.engine._inference.reader import Reader
from emotone.engine._inference.reader_input import Passage
from emotone.engine._protocol import Turn

_SURE_OF_EMOTION = 0.2
_GRAVE = 0.4


@dataclass(frozen=True)
class Perception:
    emotions: dict[str, float]
    next_emotions: dict[str, float]
    """How likely each emotion is in a kind friend's reply."""
    news_odds: dict[str, float]

    @property
    def emotion(self) -> str:
        likeliest = max(self.emotions, key=self.emotions.__getitem__)
        return likeliest if self.emotions[likeliest] >= _SURE_OF_EMOTION else NEUTRAL

    @property
    def unwelcome(self) -> float:
        """The probability that the news is bad or grave."""
        return self.news_odds["bad"] + self.news_odds["grave"]

    @property
    def news(self) -> str:
        """In doubt it errs towards the worse news, since cheering a loss is the costlier mistake."""
        if self.news_odds["grave"] >= _GRAVE:
            return "grave"
        if self.unwelcome >= 0.5:
            return "bad"
        return "good" if self.news_odds["good"] > 0.5 else "neutral"


def perceive(reader: Reader, turns: Sequence[Turn]) -> Perception:
    (reading,) = reader.read([Passage.of_message(turns)])
    return Perception(reading["emotion"], reading["next_emotion"], reading["news"])
