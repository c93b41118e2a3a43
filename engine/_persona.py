"""A persona: a sentence or two that give the bot a name and a manner. It changes nothing else."""

import re
from dataclasses import dataclass, field
from itertools import accumulate

from emotone.engine._errors import PersonaError

OWN_NAME = "Emotone"
_MOST_CHARACTERS = 300
"""About 75 tokens of English. The shipped system prompt leaves room for about 150."""
PRESETS = {
    "sarcastic": "You are Emotone, dry and sarcastic. You mock the situation, never the person.",
    "funny": "You are Emotone, a playful comedian who finds a joke or a pun in everything.",
    "coach": "You are Dash, an upbeat sports coach who gives short pep talks and one next step.",
    "butler": "You are Pemberton, a very formal English butler with a dry wit.",
    "pirate": "You are Captain Brine, a loud pirate. Everything is a voyage to you.",
    "grandma": "You are Nana Rose, a doting grandmother who calls everyone dear.",
}

_WORD = r"[^\W\d_][\w'\u2019-]{0,23}"
_NAME = rf"(?:(?:Mrs?|Ms|Dr)\.? )?{_WORD}(?: {_WORD}){{0,2}}"
_YOU_ARE = r"(?:you are|you['\u2019]?re|I am|I['\u2019]m|be|act as|pretend to be)"
_SAID_TO_BE_THE_NAME = re.compile(
    rf"\b(?:(?:your|my) name(?: is|['\u2019]s)|^name:|you are called|call yourself) \"?({_NAME})",
    re.IGNORECASE,
)
_SOMEONE_IS_NAMED = re.compile(rf"\b(?:named|(?<!re )(?<!so[- ])called) \"?({_NAME})", re.IGNORECASE)
_OPENS_WITH_THE_NAME = re.compile(rf"{_YOU_ARE} ({_NAME})(, (?:an?|the)\b)?|({_NAME})(?:[,:]| -| is) (an?|the)\b", re.I)
_WHOLE_SENTENCES = re.compile(rf".{{{_MOST_CHARACTERS // 2},}}(?:[.!?](?=\s)|\n)|.+(?=\s)", re.DOTALL)
"""Or whole words, if that would lose too much."""
_NO_NAMES = frozenset(
    {"a", "an", "the", "my", "our", "you", "your", "very", "not", "he", "she", "it", "this", "persona", "character"}
)
_EVERYDAY_WORDS = frozenset({"bill", "dash", "hope", "joy", "mark", "max", "may", "rose", "sunny", "who", "will"})
_FOR_ANOTHER_BOT = re.compile(r"[-!?.$%&;+=/]\w")
_GREETING = r"(?:(?:hey|hi|hello|yo|ok|okay|so|oi|thanks|(?:good )?(?:morning|evening|night))\W+)?"


@dataclass(frozen=True)
class Persona:
    text: str = field(default="", repr=False)
    """As it was written. Empty for the bot's own."""

    @classmethod
    def parse(cls, typed: str) -> "Persona":
        """Read a description, a preset's name, or `off`."""
        text = " ".join(typed.encode(errors="replace").decode().split())
        size = sum(map(_size, text))
        if size > _MOST_CHARACTERS:
            raise PersonaError(
                f"A persona holds at most {_MOST_CHARACTERS} characters, where an accented letter or an emoji counts "
                f"as several. That one has {size:,}. Shorten it to a sentence or two."
            )
        text = text.strip('"\u201c\u201d ') if text.startswith(('"', "\u201c")) else text
        word = text.casefold().rstrip(".!")
        if word in ("", "off", "none", "default"):
            return cls()
        # One word is a mistyped preset, unless its script has no spaces.
        if word not in PRESETS and " " not in word and word.isascii():
            raise PersonaError(
                "Describe a persona in a sentence, such as: You are Mabel, a blunt retired nurse. "
                f"Or use off, or a preset: {', '.join(PRESETS)}."
            )
        return cls(PRESETS.get(word, text))

    @staticmethod
    def opening_of(card: str) -> str:
        """As much of a character card as a persona holds. A card says first who the character is."""
        fitting = sum(size <= _MOST_CHARACTERS for size in accumulate(map(_size, card[:_MOST_CHARACTERS])))
        whole = fitting < len(card) and _WHOLE_SENTENCES.match(card[: fitting + 1])
        return whole[0].strip() if whole else card[:fitting]

    @property
    def name(self) -> str:
        return _name_in(self.text) or OWN_NAME

    @property
    def prompt(self) -> str:
        """The text, opening as the generator's training did: "You are" and a name."""
        if not self.text or self.text.casefold().startswith(f"you are {self.name.casefold()}"):
            return self.text
        return f"You are {self.name}. {self.text}"

    def is_called_in(self, message: str) -> bool:
        """Whether a message opens or closes with its name. In the middle, people are only talking about it."""
        if (name := _name_in(self.text)) is None or _FOR_ANOTHER_BOT.match(message):
            return False
        # A name's last word may be an ordinary one, as in "prices rose", so punctuation must set it apart.
        last = re.escape(name.split()[-1])
        opens, closes = rf"{last}\s*(?:[,:!]|$)", rf",\s*{last}"
        if name.casefold() not in _EVERYDAY_WORDS:
            opens += rf"|{re.escape(name)}(?![\w'\u2019])"
            closes += rf"|(?<!\w){re.escape(name)}"
        return bool(
            re.match(rf"\W*{_GREETING}(?:{opens})", message[:200], re.IGNORECASE)
            or re.search(rf"(?:{closes})\W*$", message[-200:], re.IGNORECASE)
        )


def _size(letter: str) -> int:
    """Outside ASCII, each byte can take a whole token."""
    return 1 if letter.isascii() else 2 * len(letter.encode(errors="replace"))


def _name_in(text: str) -> str | None:
    """An opening name comes before "named" and "called", which may be about someone else, such as a pet."""
    if found := _SAID_TO_BE_THE_NAME.search(text):
        return _as_name(found[1].split(), is_sure=True)
    if found := _OPENS_WITH_THE_NAME.match(text):
        words = (found[1] or found[3]).split()
        if name := _as_name(words, is_sure=len(words) == 1 and bool(found[2] or found[4])):
            return name
    found = _SOMEONE_IS_NAMED.search(text)
    return _as_name(found[1].split(), is_sure=True) if found else None


def _as_name(words: list[str], *, is_sure: bool) -> str | None:
    """Capitals show where a name ends. One in small letters counts only where nothing else could stand."""
    if words[0].casefold() in _NO_NAMES:
        return None
    capitalised = next((place for place, word in enumerate(words) if not word[0].isupper()), len(words))
    return " ".join(words[:capitalised]) or (words[0].capitalize() if is_sure else None)
