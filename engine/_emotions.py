"""The 32 emotions of EmpatheticDialogues, and the targets that people build from them."""

import difflib
import re
from dataclasses import dataclass

from emotone.engine._errors import EmotionError
from emotone.engine._persona import PRESETS

_SYNONYMS_OF = {
    "afraid": "scared fear fearful frightened",
    "angry": "mad anger cross",
    "annoyed": "irritated grumpy frustrated",
    "anticipating": "eager expectant anticipation",
    "anxious": "worried nervous stressed anxiety",
    "apprehensive": "uneasy wary hesitant",
    "ashamed": "shame shameful",
    "caring": "kind loving supportive sympathetic gentle",
    "confident": "sure bold",
    "content": "calm relaxed peaceful chill",
    "devastated": "heartbroken crushed",
    "disappointed": "letdown",
    "disgusted": "disgust revolted",
    "embarrassed": "awkward shy sheepish",
    "excited": "thrilled hyped enthusiastic",
    "faithful": "loyal devoted",
    "furious": "livid enraged outraged rage",
    "grateful": "thankful",
    "guilty": "sorry guilt apologetic",
    "hopeful": "optimistic hope",
    "impressed": "admiring awed",
    "jealous": "envious envy",
    "joyful": "happy joy cheerful glad",
    "lonely": "alone lonesome",
    "nostalgic": "wistful nostalgia",
    "prepared": "ready",
    "proud": "pride",
    "sad": "unhappy down gloomy sadness",
    "sentimental": "touched moved",
    "surprised": "shocked amazed surprise",
    "terrified": "horrified panicked",
    "trusting": "trust",
}

EMOTIONS = tuple(_SYNONYMS_OF)
SYNONYMS = {synonym: emotion for emotion, synonyms in _SYNONYMS_OF.items() for synonym in synonyms.split()}
NEUTRAL = "neutral"
LABELS = (*EMOTIONS, NEUTRAL)
"""What the models read and write: an emotion, or its absence."""

INTENSITIES = range(1, 6)
DEFAULT_INTENSITY = 3
NATURAL_INTENSITY = 2
"""The intensity of a reply whose emotion nobody chose."""
MAX_BLEND = 3
_WITH_INTENSITY = re.compile(r"(.+)[ :](\d{1,3})")


@dataclass(frozen=True)
class Target:
    """The emotion, or the even blend of emotions, that a reply should carry."""

    emotions: tuple[str, ...]
    intensity: int = DEFAULT_INTENSITY

    @classmethod
    def parse(cls, name: str, intensity: int = DEFAULT_INTENSITY) -> "Target":
        """Read an emotion, a synonym or a blend such as `proud+nostalgic`, in any letter case.

        The name may end in an intensity of its own, as in `proud 5` or `proud:5`.
        """
        if found := _WITH_INTENSITY.fullmatch(name.strip()):
            name, intensity = found[1], int(found[2])
        if intensity not in INTENSITIES:
            raise EmotionError("The intensity is a whole number from 1 to 5.")
        parts = name.split("+")
        if len(parts) > MAX_BLEND:
            raise EmotionError(f"A blend holds at most {MAX_BLEND} emotions, such as proud+nostalgic.")
        return cls(tuple(dict.fromkeys(_resolve(part) for part in parts)), intensity)

    @property
    def name(self) -> str:
        return "+".join(self.emotions)


def _resolve(word: str) -> str:
    word = word.strip().casefold()
    if (emotion := SYNONYMS.get(word, word)) in LABELS:
        return emotion
    if word in PRESETS:
        raise EmotionError(
            f"That's a manner, not an emotion. Use /persona {word}, or as a server's admin /settings persona {word}."
        )
    if close := difflib.get_close_matches(word[:40], [*LABELS, *SYNONYMS], n=1, cutoff=0.7):
        raise EmotionError(f"I don't know that emotion. Did you mean {SYNONYMS.get(close[0], close[0])}?")
    raise EmotionError(f"I don't know that emotion. Choose one of: {', '.join(EMOTIONS)}.")
