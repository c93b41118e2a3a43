"""Runs the finder, which turns a message, and the passages that may bear on it, into vectors."""

from collections.abc import Sequence
from pathlib import Path
from weakref import WeakValueDictionary

from emotone.engine._memory.vectors import packed
from emotone.engine._model.bundle import FINDER_GRAPH, TOKENIZER, Built, DamagedBundleError
from emotone.engine._model.prompt import load_tokenizer, tokenize, without_middle
from emotone.engine._model.reader_input import Inputs, padded_ids
from emotone.engine._model.runtime import open_session

_TOKENS = 96
_BATCH = 8


def as_query(message: str) -> str:
    """A query is marked, so that it lies near its answer and not near the same question asked before."""
    return f"? {message}"


class FinderFormat:
    def __init__(self, tokenizer_path: Path) -> None:
        self._tokenizer = load_tokenizer(tokenizer_path)
        self._start, self._end = map(self._tokenizer.token_to_id, ("[CLS]", "[SEP]"))

    def inputs(self, texts: Sequence[str]) -> Inputs:
        rows = [[self._start, *without_middle(tokenize(self._tokenizer, text), _TOKENS), self._end] for text in texts]
        return padded_ids(rows)


class Finder:
    """It runs on one thread of the CPU, in the process that holds the conversations."""

    def __init__(self, files: Built) -> None:
        self.version = bytes.fromhex(files.manifest.checksums[FINDER_GRAPH])
        self._format = FinderFormat(files.file(TOKENIZER))
        self._session = open_session(files.file(FINDER_GRAPH), threads=1)

    def query(self, message: str) -> bytes:
        return self.passages([as_query(message)])[0]

    def passages(self, texts: Sequence[str]) -> list[bytes]:
        vectors: dict[str, bytes] = {}
        distinct = sorted(set(texts), key=len)  # Texts of like length waste little on padding.
        for start in range(0, len(distinct), _BATCH):
            batch = distinct[start : start + _BATCH]
            (rows,) = self._session.run(None, self._format.inputs(batch))
            vectors |= zip(batch, (packed(self.version, row) for row in rows), strict=True)
        return [vectors[text] for text in texts]


_in_use = WeakValueDictionary[Path, Finder]()


def open_finder(folder: Path) -> Finder:
    """All the engines of a process share it."""
    try:
        return _in_use.get(folder) or _in_use.setdefault(folder, Finder(Built.open(folder)))
    except DamagedBundleError as error:
        raise error.of_a_shipped_model() from None
