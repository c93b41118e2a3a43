"""Catches the two facts that small models most often get wrong: numbers, and who the message was about."""

import re
from itertools import pairwise

_NUMBER_WORDS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen "
    "eighteen nineteen twenty"
)
_TENS = "thirty forty fifty sixty seventy eighty ninety"
_VALUES = {word: value for value, word in enumerate(_NUMBER_WORDS.split())}
_VALUES |= {word: 30 + 10 * place for place, word in enumerate(_TENS.split())}
_IMPLIED_VALUES = {"twice": 2, "both": 2, "second": 2, "couple": 2, "twins": 2, "third": 3, "fourth": 4, "fifth": 5}

_KIN_GROUPS = (
    "mum mom mother mama mam mummy mommy",
    "dad father papa daddy",
    "sister sis",
    "brother bro",
    "son boy",
    "daughter girl",
    "wife missus",
    "husband hubby",
    "girlfriend gf",
    "boyfriend bf",
    "grandma gran granny grandmother nan nana",
    "grandad granddad grandpa grandfather",
    "aunt auntie aunty",
    "uncle",
    "cousin",
    "niece",
    "nephew",
    "boss manager supervisor",
    "landlord landlady",
    "dog puppy pup doggo",
    "cat kitten kitty",
)
_KIN = {word: group for group in _KIN_GROUPS for word in group.split()}
_WORD = re.compile(r"[a-z]+|\d{1,9}")


def invents_a_fact(reply: str, heard: str) -> bool:
    """Whether a reply brings up a number, a relative or a pet that the user never mentioned."""
    words, heard_words = _WORD.findall(reply.lower()), _WORD.findall(heard.lower())
    known_numbers = _numbers(heard_words) | {_IMPLIED_VALUES[word] for word in heard_words if word in _IMPLIED_VALUES}
    known_kin = {_KIN.get(form) for word in heard_words for form in (word, word.removesuffix("s"))}
    kin = {_KIN[word] for before, word in pairwise(words) if before == "your" and word in _KIN}
    # "One" is as often a pronoun as a number.
    return bool(_numbers(words) - known_numbers - {0, 1} or kin - known_kin)


def _numbers(words: list[str]) -> set[int]:
    numbers: list[int] = []
    for before, word in pairwise(["", *words]):
        if word.isdigit():
            numbers.append(int(word))
        elif word in _VALUES and before != "you":  # As in "you two".
            compound = _VALUES.get(before, 0) >= 20 and _VALUES[word] < 10
            numbers.append(_VALUES[word] + (numbers.pop() if compound else 0))
    return set(numbers)
