"""Runs the reader."""

from collections.abc import Sequence

import numpy as np

from emotone.engine._inference.bundle import READER_GRAPH, READER_TOKENIZER, Bundle
from emotone.engine._inference.reader_input import Passage, ReaderFormat
from emotone.engine._inference.runtime import open_session
from emotone.engine._inference.sampling import log_softmax

Reading = dict[str, dict[str, float]]
"""For each head, the probability of each label."""

_BATCH = 16


class Reader:
    def __init__(self, bundle: Bundle) -> None:
        self._heads = bundle.manifest.heads
        self._format = ReaderFormat(bundle.file(READER_TOKENIZER))
        # It takes milliseconds on one CPU thread, which leaves the others, and the GPU, to the decoder.
        self._session = open_session(bundle.file(READER_GRAPH), "cpu", threads=1)

    def read(self, passages: Sequence[Passage]) -> list[Reading]:
        readings: list[Reading] = []
        for start in range(0, len(passages), _BATCH):
            outputs = self._session.run(list(self._heads), self._format.batch(passages[start : start + _BATCH]))
            for row in zip(*(np.exp(log_softmax(logits)).tolist() for logits in outputs), strict=True):
                heads = zip(self._heads.items(), row, strict=True)
                readings.append({head: dict(zip(labels, values, strict=True)) for (head, labels), values in heads})
        return readings

    def knows(self, word: str) -> bool:
        """Whether a word is whole in the reader's English vocabulary."""
        return self._format.knows(word)
