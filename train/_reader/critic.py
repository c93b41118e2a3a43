"""Replies for the critic to learn from: the generator's own, model-labelled, and written ones spoilt on purpose."""

import random
import re
from typing import Literal

from emotone.engine._emotions import DEFAULT_INTENSITY, Target
from emotone.engine._protocol import Request
from emotone.train._corpora.readings import Prompted
from emotone.train._corpora.voice import DATA

_ROLES = {"your": "my", "you're": "I'm", "you've": "I've", "for you": "for me", "of you": "of me", "yours": "mine"}
_ROLE = re.compile(rf"\b({'|'.join(_ROLES)})\b", re.IGNORECASE)
_NUMBER_WORDS = ("two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "twelve", "twenty")
_NUMBER = re.compile(rf"\b(\d+|{'|'.join(_NUMBER_WORDS)})\b", re.IGNORECASE)
_LONG_WORD = re.compile(r"[a-z]{5,}")


class RatedReply(Prompted):
    emotion: str
    intensity: int = DEFAULT_INTENSITY
    reply: str
    rating: Literal["good", "flat", "bad"]

    @property
    def request(self) -> Request:
        return Request(tuple(self.conversation), Target((self.emotion,), self.intensity))


def read_rated_replies() -> list[RatedReply]:
    lines = [line for path in sorted(DATA.glob("critic/*.jsonl")) for line in path.read_bytes().splitlines()]
    return [RatedReply.model_validate_json(line) for line in lines]


def spoil(message: str, reply: str, other_reply: str, rng: random.Random) -> str:
    """A reply with one of the generator's typical faults, using a reply to another message for parts."""
    shared = [word for word in _LONG_WORD.findall(reply) if word in message.lower()]
    strangers = [word for word in _LONG_WORD.findall(other_reply) if word not in reply]
    swapped_roles = _ROLE.sub(lambda match: _in_case_of(match[0], _ROLES[match[0].lower()]), reply)
    changed_number = _NUMBER.sub(lambda match: _in_case_of(match[0], _another_number(match[0], rng)), reply, count=1)
    wrong_thing = reply.replace(rng.choice(shared), rng.choice(strangers)) if shared and strangers else reply
    return rng.choice([text for text in (swapped_roles, changed_number, wrong_thing) if text != reply] + [other_reply])


def _another_number(number: str, rng: random.Random) -> str:
    if number.isdigit():
        return str(int(number) + rng.randint(1, 9))
    return rng.choice([word for word in _NUMBER_WORDS if word != number.lower()])


def _in_case_of(original: str, word: str) -> str:
    return word[0].upper() + word[1:] if original[0].isupper() else word
