"""Helps people to name an emotion: the picker, and the completions of what they type."""

import difflib
from collections.abc import Callable, Sequence, Set
from itertools import zip_longest

from emotone.bot._commands.declaration import MAX_SUGGESTIONS, Form, Suggestions
from emotone.bot._feelings import FEELINGS
from emotone.bot._outlet import Answer, Button, Listing
from emotone.engine import LABELS, NEUTRAL, SYNONYMS

AUTO = "auto"
_NO_FEELING = {AUTO: "auto: I pick the emotion that fits", NEUTRAL: "neutral: plain, with no emotion"}
_MEANINGS = _NO_FEELING | {
    name: f"{feeling.icon} {name}: {look.meaning.lower()}"
    for feeling in FEELINGS
    for name, look in feeling.emotions.items()
}
_LETTERS_TO_NAME_A_FEELING = 3


def picker(text: str, allowed: Set[str], action: Callable[[str], str], *, with_auto: bool = False) -> Answer:
    """`action` gives the button's action for an emotion."""
    return Answer(
        text,
        picker=tuple(
            Button(name, action(name), Listing(feeling.name, feeling.icon, look.meaning))
            for feeling in FEELINGS
            for name, look in feeling.emotions.items()
            if name in allowed
        ),
        buttons=tuple(Button(name, action(name)) for name in _NO_FEELING if with_auto or name != AUTO),
    )


def suggest_emotions(typed: str, form: Form) -> Suggestions:
    """Complete an emotion, a synonym, a feeling, or the last part of a blend."""
    return _suggest(typed, form.allowed, [NEUTRAL])


def suggest_targets(typed: str, form: Form) -> Suggestions:
    return _suggest(typed, form.allowed, [NEUTRAL] if "+" in typed else [AUTO, NEUTRAL])


def _suggest(typed: str, allowed: Set[str], plain: Sequence[str]) -> Suggestions:
    start, plus, word = typed.casefold().replace(" ", "")[:60].rpartition("+")
    if word:
        found = {name: _MEANINGS[name] for name in _matching(word) if name in allowed or name in plain}
    else:
        found = {name: _MEANINGS[name] for name in plain} | _overview(allowed, MAX_SUGGESTIONS - len(plain))
    return {start + plus + name: start + plus + name if plus else label for name, label in found.items()}


def _matching(word: str) -> list[str]:
    words = [AUTO, *LABELS, *SYNONYMS]
    matches = [known for known in words if known.startswith(word)]
    if len(word) >= _LETTERS_TO_NAME_A_FEELING:
        matches += [name for each in FEELINGS if each.name.lower().startswith(word) for name in each.emotions]
    return [SYNONYMS.get(match, match) for match in matches or difflib.get_close_matches(word, words)]


def _overview(allowed: Set[str], room: int) -> Suggestions:
    """A list is too short for them all. So every feeling gets its share, whose last entry names the rest."""
    families = [[name for name in feeling.emotions if name in allowed] for feeling in FEELINGS]
    fitting = [name for rank in zip_longest(*families) for name in rank if name][:room]
    suggestions: Suggestions = {}
    for family in families:
        shown, rest = [name for name in family if name in fitting], [name for name in family if name not in fitting]
        suggestions |= {name: _MEANINGS[name] for name in shown}
        if rest:
            suggestions[shown[-1]] += f" (or type {', '.join(rest)})"
    return suggestions
