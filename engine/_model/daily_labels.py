"""DailyDialog's labels, which EP-Bot reads and writes, in the corpus's own order."""

from emotone.engine._emotions import LABELS, NEUTRAL

ACTS = ("inform", "question", "directive", "commissive")
DAILY_EMOTIONS = (NEUTRAL, "anger", "disgust", "fear", "happiness", "sadness", "surprise")

_MEMBERS = {
    "anger": "angry annoyed furious jealous",
    "disgust": "disgusted",
    "fear": "afraid anxious apprehensive terrified",
    "happiness": "anticipating confident content excited grateful joyful proud",
    "sadness": "ashamed devastated disappointed embarrassed guilty lonely nostalgic sad sentimental",
    "surprise": "impressed surprised",
}

DAILY_EMOTION_OF = dict.fromkeys(LABELS, NEUTRAL) | {
    label: emotion for emotion, labels in _MEMBERS.items() for label in labels.split()
}
"""Each of our labels as one of the seven. The calm ones are neutral. So is hope, which is also voiced in grief."""
