"""Replies for a generator's critic to learn from: the generator's own, model-labelled."""

from typing import Literal

from emotone.engine._emotions import DEFAULT_INTENSITY, Target
from emotone.engine._protocol import Request
from emotone.train._corpora.readings import Prompted
from emotone.train._corpora.voice import DATA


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
