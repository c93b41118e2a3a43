"""A generator's own replies, model-labelled: one by one for its critic, and in pairs for the end of its training."""

from collections.abc import Sequence
from typing import Literal

from emotone.engine._emotions import DEFAULT_INTENSITY, Target
from emotone.engine._errors import TrainingError
from emotone.engine._protocol import Request
from emotone.train._corpora.readings import Prompted
from emotone.train._corpora.voice import DATA, Answer


class _Steered(Prompted):
    """A request, and how the generator was steered when it answered."""

    emotion: str
    intensity: int = DEFAULT_INTENSITY
    strength: float = 1
    cues: tuple[str, ...] = ()

    def answered(self, reply: str) -> Answer:
        return Answer(Request(tuple(self.conversation), Target((self.emotion,), self.intensity)), reply, self.cues)


class RatedReply(_Steered):
    reply: str
    rating: Literal["good", "flat", "bad"]


class Comparison(_Steered):
    better: str
    """A good reply of the generator's own. If it wrote none, its best one, mended with the smallest edit."""
    worse: str


def read_rated_replies(names: Sequence[str] | None = None) -> list[RatedReply]:
    """Those of the named files, or of all."""
    return list(map(RatedReply.model_validate_json, _lines("critic", names, "critic_data")))


def read_comparisons(names: Sequence[str]) -> list[Comparison]:
    return list(map(Comparison.model_validate_json, _lines("comparisons", names, "comparisons")))


def _lines(folder: str, names: Sequence[str] | None, key: str) -> list[bytes]:
    files = {path.stem: path for path in sorted(DATA.glob(f"{folder}/*.jsonl"))}
    if unknown := set(names or ()) - files.keys():
        raise TrainingError(f"{key} names no file {min(unknown)}. Choose from: {', '.join(files)}.")
    return [line for name in (files if names is None else names) for line in files[name].read_bytes().splitlines()]
