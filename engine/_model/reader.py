"""Runs the reader."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from emotone.engine._model.bundle import READER_GRAPH, READER_TOKENIZER, Readers
from emotone.engine._model.knowledge import WORDS_FILE, Knowledge
from emotone.engine._model.multilingual import MultilingualReader
from emotone.engine._model.reader_input import Inputs, Passage, ReaderFormat
from emotone.engine._model.runtime import Processor, open_session
from emotone.engine._model.sampling import Floats, log_softmax

Reading = dict[str, dict[str, float]]
"""For each head, the probability of each label."""

_BATCH = 16


def likeliest(odds: dict[str, float]) -> str:
    return max(odds, key=odds.__getitem__)


class Reader:
    def __init__(
        self, bundle: Readers, graph: Path | None = None, processor: Processor = "cpu", threads: int | None = 1
    ) -> None:
        """`graph` is the folder of the words that the knowledge graph has grown."""
        self._heads = bundle.manifest.heads
        self.thresholds = bundle.manifest.reader.thresholds
        run = bundle.manifest.multilingual
        self.multilingual = MultilingualReader(bundle, run.thresholds, threads) if run else None
        self.knowledge: Knowledge | None = None
        if WORDS_FILE in bundle.manifest.checksums:
            self.knowledge = Knowledge(bundle.file(WORDS_FILE), graph / WORDS_FILE if graph else None)
        knowledge = self.knowledge if bundle.manifest.reader.graph_sha256 else None
        self._format = ReaderFormat(bundle.file(READER_TOKENIZER), self._heads, knowledge)
        self._session = open_session(bundle.file(READER_GRAPH), processor, threads)

    def read(self, passages: Sequence[Passage]) -> list[Reading]:
        if self.knowledge:
            self.knowledge.refresh()
        readings: list[Reading] = []
        for start in range(0, len(passages), _BATCH):
            outputs = self._run(self._format.inputs(passages[start : start + _BATCH], self._run))
            for row in zip(*(np.exp(log_softmax(logits)).tolist() for logits in outputs.values()), strict=True):
                heads = zip(self._heads.items(), row, strict=True)
                readings.append({head: dict(zip(labels, values, strict=True)) for (head, labels), values in heads})
        return readings

    def has(self, head: str) -> bool:
        return head in self._heads

    def rehearse(self) -> None:
        """Read the largest input that there can be. On a GPU, the memory for it then stays the reader's."""
        longest = "word " * 500
        self.read([Passage(longest, (f"one {longest}", f"two {longest}"))] * _BATCH)

    def knows(self, word: str) -> bool:
        """Whether a word is whole in the reader's English vocabulary."""
        return self._format.knows(word)

    def _run(self, inputs: Inputs) -> dict[str, Floats]:
        return dict(zip(self._heads, self._session.run(list(self._heads), inputs), strict=True))
