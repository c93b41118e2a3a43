"""How the emotions are shown to people: in families of feeling, each with a meaning and an emoji."""

from typing import NamedTuple


class Look(NamedTuple):
    emoji: str
    """One of the few that Telegram allows as a reaction."""
    meaning: str


class Feeling(NamedTuple):
    name: str
    icon: str
    emotions: dict[str, Look]


# Four, since a Discord message holds five rows, and the last is for buttons.
FEELINGS = (
    Feeling(
        "Happy",
        "😊",
        {
            "joyful": Look("😁", "Happy and cheerful"),
            "excited": Look("🎉", "Thrilled and full of energy"),
            "proud": Look("🏆", "Pleased with what was achieved"),
            "content": Look("😇", "Calm and at ease"),
            "grateful": Look("🙏", "Thankful"),
            "impressed": Look("👏", "Full of admiration"),
            "surprised": Look("🤯", "Caught off guard"),
            "anticipating": Look("👀", "Eager for what comes next"),
        },
    ),
    Feeling(
        "Warm",
        "🤗",
        {
            "caring": Look("🤗", "Kind and supportive"),
            "hopeful": Look("🙏", "Expecting things to turn out well"),
            "confident": Look("😎", "Sure and bold"),
            "trusting": Look("🤝", "Ready to believe in someone"),
            "nostalgic": Look("🥰", "Fond of how things used to be"),
            "sentimental": Look("🥰", "Touched and tender"),
            "faithful": Look("🤝", "Loyal, come what may"),
            "prepared": Look("🫡", "Ready, with a plan"),
        },
    ),
    Feeling(
        "Sad",
        "😢",
        {
            "sad": Look("😢", "Down and unhappy"),
            "devastated": Look("💔", "Heartbroken"),
            "disappointed": Look("😐", "Let down"),
            "lonely": Look("😢", "Missing company"),
            "embarrassed": Look("🙈", "Awkward and sheepish"),
            "guilty": Look("🙈", "Sorry for a wrong"),
            "ashamed": Look("🙈", "Wanting to hide"),
        },
    ),
    Feeling(
        "Tense",
        "😬",
        {
            "angry": Look("😡", "Cross about a wrong"),
            "anxious": Look("😨", "Worried and nervous"),
            "afraid": Look("😨", "Scared"),
            "annoyed": Look("🤨", "Irritated and grumpy"),
            "jealous": Look("👀", "Wanting what another has"),
            "furious": Look("😡", "Outraged"),
            "terrified": Look("😱", "In a panic"),
            "apprehensive": Look("🤔", "Uneasy and wary"),
            "disgusted": Look("🥴", "Revolted"),
        },
    ),
)
REACTIONS = {emotion: look.emoji for feeling in FEELINGS for emotion, look in feeling.emotions.items()}
