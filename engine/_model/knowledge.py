"""The knowledge graph as the networks see it: one vector for each word that it knows."""

import json
import logging
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from emotone.engine._errors import ModelError
from emotone.engine._model.provenance import checksum

WORDS_FILE = "words.safetensors"
WORD = re.compile(r"[^\W_]+(?:['\u2019][^\W_]+)*")

_FORMAT = "1"
_ENDINGS = (
    ("'s", ""),
    ("s", ""),
    ("es", ""),
    ("ies", "y"),
    ("d", ""),
    ("ed", ""),
    ("ied", "y"),
    ("ing", "e"),
    ("ing", ""),
)
_SHORTEST_STEM = 3
_TOO_PLAIN_TO_SHOW = frozenset(
    WORD.findall("the and but for with you your are was were has had have not that this it's its his her she they")
)

_log = logging.getLogger("emotone")


@dataclass(frozen=True)
class WordVectors:
    rows: dict[str, NDArray[np.float16]]
    extends: str = ""
    """For grown words, the checksum of the trained file whose space they share."""

    @classmethod
    def read(cls, path: Path) -> "WordVectors":
        try:
            with safe_open(path, "np") as file:
                about, vectors = file.metadata() or {}, file.get_tensor("vectors")
            if about["format"] != _FORMAT:
                raise ModelError(f"{path} is from a newer Emotone. Upgrade Emotone.")
            return cls(dict(zip(json.loads(about["words"]), vectors, strict=True)), about["extends"])
        except (OSError, SafetensorError, KeyError, ValueError):
            raise ModelError(f"{path} is missing or damaged. Restore it, or write it again.") from None

    def write(self, path: Path) -> None:
        """Write the file atomically, since a running bot may read it at any moment."""
        about = {"format": _FORMAT, "words": json.dumps(list(self.rows)), "extends": self.extends}
        partial = path.with_suffix(".partial")
        partial.write_bytes(save({"vectors": np.array(list(self.rows.values()), np.float16)}, about))
        partial.replace(path)


class Knowledge:
    """The trained words, and those that `emotone graph grow` has added since."""

    def __init__(self, trained: Path, grown: Path | None = None) -> None:
        self._trained, self._checksum = WordVectors.read(trained).rows, checksum(trained)
        self.width = len(next(iter(self._trained.values())))
        self._ranks = {word: rank for rank, word in enumerate(self._trained)}
        self._grown_file = grown
        self._grown: dict[str, NDArray[np.float16]] = {}
        self._grown_at: int | None = None
        self.refresh()

    def refresh(self) -> None:
        """Pick up words grown since the last call. The bot can do without them, so a bad file is only reported."""
        if self._grown_file is None:
            return
        try:
            changed_at = self._grown_file.stat().st_mtime_ns
        except OSError:
            self._grown, self._grown_at = {}, None
            return
        if changed_at == self._grown_at:
            return
        self._grown_at = changed_at
        try:
            grown = WordVectors.read(self._grown_file)
        except ModelError as error:
            _log.warning("%s", error)
            return
        if grown.extends == self._checksum:
            self._grown = grown.rows
        else:
            _log.warning("%s was grown for other embeddings. Run `emotone graph grow` again.", self._grown_file)

    def entry(self, word: str) -> str | None:
        """The form in which the graph knows a word: itself, or its stem."""
        word = word.casefold().replace("\u2019", "'")
        stems = (word.removesuffix(ending) + tail for ending, tail in _ENDINGS if word.endswith(ending))
        forms = (word, *(stem for stem in stems if len(stem) >= _SHORTEST_STEM))
        return next((form for form in forms if form in self._trained or form in self._grown), None)

    def rarest(self, text: str, count: int) -> tuple[str, ...]:
        """The least common words of a text that the graph knows, in the text's order."""
        entries = {word: entry for word in WORD.findall(text.lower()) if (entry := self.entry(word))}
        telling = [word for word in entries if len(word) >= _SHORTEST_STEM and word not in _TOO_PLAIN_TO_SHOW]
        kept = sorted(telling, key=lambda word: self._ranks.get(entries[word], math.inf), reverse=True)[:count]
        return tuple(word for word in telling if word in kept)

    def vector(self, word: str) -> NDArray[np.float16] | None:
        entry = self.entry(word) or ""
        return self._trained.get(entry, self._grown.get(entry))

    def vectors(self, words: Sequence[str]) -> NDArray[np.float32]:
        """A row for each word. An unknown word's is zero: the paper's E_UNK."""
        rows = np.zeros((len(words), self.width), np.float32)
        for row, word in enumerate(words):
            if word and (vector := self.vector(word)) is not None:
                rows[row] = vector
        return rows
