"""A generator's own replies, model-labelled: one by one for its probes, and in pairs for the end of its training."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, TypeVar

from emotone.engine._emotions import DEFAULT_INTENSITY, Target
from emotone.engine._errors import TrainingError
from emotone.engine._model.reader_input import Claim
from emotone.engine._protocol import Request
from emotone.train._corpora.readings import Prompted
from emotone.train._corpora.shipped import names_in, read_rows
from emotone.train._corpora.voice import Answer


class _Steered(Prompted):
    """A request, and how the generator was steered when it answered."""

    notes: tuple[str, ...] = ()
    quotation: str = ""
    persona: str = ""
    emotion: str
    intensity: int = DEFAULT_INTENSITY
    strength: float = 1
    cues: tuple[str, ...] = ()

    def answered(self, reply: str) -> Answer:
        asked = Request(tuple(self.conversation), persona=self.persona, notes=self.notes, quotation=self.quotation)
        return Answer(replace(asked, target=Target((self.emotion,), self.intensity)), reply, self.cues)


Steered = TypeVar("Steered", bound=_Steered)


class RatedReply(_Steered):
    reply: str
    rating: Literal["good", "flat", "bad"] | None = None
    claim: Claim | None = None
    """Only an attempt to give a fact about the user or the place has one."""


class Comparison(_Steered):
    better: str
    """A good reply of the generator's own. If it wrote none, its best one, mended with the smallest edit."""
    worse: str


def read_rated_replies(names: Sequence[str] | None = None) -> list[RatedReply]:
    """Those of the named files, or of all."""
    return _read(RatedReply, "critic", names, "critic_data")


def read_comparisons(names: Sequence[str]) -> list[Comparison]:
    return _read(Comparison, "comparisons", names, "comparisons")


def _read(kind: type[Steered], folder: str, names: Sequence[str] | None, key: str) -> list[Steered]:
    files = names_in(folder)
    if unknown := set(names or ()).difference(files):
        raise TrainingError(f"{key} names no file {min(unknown)}. Choose from: {', '.join(files)}.")
    return read_rows(kind, folder, *(files if names is None else names))
