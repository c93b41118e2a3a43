"""Runs the multilingual reader, which judges care in the languages that the reader does not know."""

from collections.abc import Sequence
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
from numpy.typing import NDArray

from emotone.engine._conversation import without_surrogates
from emotone.engine._model.bundle import MULTILINGUAL_GRAPH, MULTILINGUAL_TABLE, MULTILINGUAL_TOKENIZER, Readers
from emotone.engine._model.prompt import load_tokenizer, without_middle
from emotone.engine._model.reader_input import CARE_HEADS, Inputs, Passage, padded_ids
from emotone.engine._model.runtime import InferenceSession, open_session
from emotone.engine._model.sampling import log_softmax

_TOKENS = 128
_BATCH = 16


def text_and_context(passage: Passage) -> tuple[str, str]:
    """Each is encoded on its own, as the backbone was trained to do."""
    return passage.text, " ".join(reversed(passage.earlier))


class MultilingualFormat:
    def __init__(self, tokenizer_path: Path, table: NDArray[Any]) -> None:
        """`table` holds each token's embedding. It is four fifths of the backbone, so it stays out of the graph."""
        self._tokenizer, self._table = load_tokenizer(tokenizer_path), table

    def embedded(self, texts: Sequence[str]) -> Inputs:
        rows = [without_middle(self._tokenizer.encode(without_surrogates(text)).ids, _TOKENS) for text in texts]
        tokens = padded_ids(rows)
        return {"embeddings": self._table[tokens.pop("input_ids")].astype(np.float32)} | tokens

    def inputs(self, passages: Sequence[Passage]) -> Inputs:
        """`pairs` gives the rows of each passage's text and context, counted from 1. An empty one is 0."""
        pairs = list(map(text_and_context, passages))
        texts = list(dict.fromkeys(["", *(text for pair in pairs for text in pair)]))
        rows = np.array([list(map(texts.index, pair)) for pair in pairs], np.int64)
        return self.embedded(texts[1:]) | {"pairs": rows}


class MultilingualReader:
    """It opens at its first use and always on the CPU, so a bot that only hears English spends nothing on it."""

    def __init__(self, bundle: Readers, thresholds: dict[str, float], threads: int | None) -> None:
        self.thresholds = thresholds
        self._bundle, self._threads = bundle, threads
        self._opened: tuple[MultilingualFormat, InferenceSession] | None = None
        self._opening = Lock()

    def read(self, passages: Sequence[Passage]) -> list[dict[str, float]]:
        """The probability of each kind of care."""
        rows: list[list[float]] = []
        for start in range(0, len(passages), _BATCH):
            format_, session = self._open()
            (logits,) = session.run(["care"], format_.inputs(passages[start : start + _BATCH]))
            rows += np.exp(log_softmax(logits)).tolist()
        return [dict(zip(CARE_HEADS["care"], row, strict=True)) for row in rows]

    def _open(self) -> tuple[MultilingualFormat, InferenceSession]:
        with self._opening:
            if self._opened is None:
                file = self._bundle.file
                table = np.load(file(MULTILINGUAL_TABLE), mmap_mode="r")  # Only the rows in use are ever in memory.
                session = open_session(file(MULTILINGUAL_GRAPH), "cpu", self._threads)
                self._opened = MultilingualFormat(file(MULTILINGUAL_TOKENIZER), table), session
            return self._opened
