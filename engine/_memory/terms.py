"""Turns text into the terms that are searched, and knows how rare and how alike they are in English."""

import json
import re
import zlib
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
import Stemmer
from numpy.typing import NDArray
from safetensors import safe_open

LEXICON_FILE = Path(__file__).with_name("lexicon.safetensors")
"""A vector for each common word, the commonest first. `emotone.train._reader.lexicon` writes it."""

_WORD = re.compile(r"[^\W_]+")
_NO_SUBJECT = """
    a about after again ago ah all already also always am an and another any anymore anything anyway are aren arent as
    at back be because been before being bit both btw but by can cannot cant could couldn d did didn didnt do does
    doesn doesnt doing don done dont down each earlier else even ever every for from get gets getting go goes going
    gonna got gotta had haha has hasn have haven havent having he hello her here hers herself hes hey hi him himself
    his hmm how hows i id idk if im in into is isn isnt it its itself ive just kind kinda knew know let lets like ll
    lmao lol lot m many may maybe me mention mentioned might mine more most much must my myself nah never no nope nor
    not now of off oh ok okay omg on once one only or other our ours out over own please pls pretty quite r rather re
    really recall remember remind rn s said same say she shes should shouldn so some something sort still such sure t
    tbh tell than thank thanks that thats the their them then there theres these they theyre thing things think this
    those though through to today told too u ugh um under until up ur us ve very wanna want was wasn wasnt way we well
    went were what whats when whens where wheres which while who whom whos whose why will with won wont would wouldn
    wow y ya yeah yep yes yet you your youre yours yourself
"""
_STOP_WORDS = frozenset(_NO_SUBJECT.split())


def stems(words: Sequence[str]) -> list[str]:
    found: list[str] = Stemmer.Stemmer("english", 0).stemWords(words)  # A stemmer cannot be shared between threads.
    return found


class Lexicon:
    """A term is a word's stem, as a number: its row here, or a hash beyond the rows."""

    def __init__(self) -> None:
        with safe_open(LEXICON_FILE, "np") as file:
            words, vectors = json.loads(file.metadata()["words"]), file.get_tensor("vectors").astype(np.float32)
        self._rows = {stem: row for row, stem in enumerate(stems(words))}
        self._vectors: NDArray[np.float32] = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
        self._words: list[str] = words
        self.size = len(words)

    def terms(self, text: str) -> list[int]:
        """Each once, and without the words that say nothing of a text's subject."""
        return list(self.spelt_terms(text))

    def spelt_terms(self, text: str) -> dict[int, str]:
        """The terms, each with a word of the text that it stands for."""
        words = [word for word in _WORD.findall(text.casefold()) if word not in _STOP_WORDS]
        return dict(zip(map(self._term, stems(words)), words, strict=True))

    def nearest(self, term: int, count: int) -> dict[str, float]:
        """The listed words that are most like it, with their cosines."""
        cosines = self.likeness(term)[:-1]
        return {self._words[row]: float(cosines[row]) for row in np.argpartition(-cosines, count)[:count]}

    def rarity(self, term: int) -> float:
        """From 0 for the commonest word to 1 for one that is not listed."""
        return float(np.log1p(min(term, self.size)) / np.log1p(self.size))

    def likeness(self, term: int) -> NDArray[np.float32]:
        """Its cosine with each row, and then a zero that stands for all terms beyond the rows."""
        cosines = np.zeros(self.size + 1, np.float32)
        if term < self.size:
            cosines[:-1] = np.einsum("rd,d->r", self._vectors, self._vectors[term])  # BLAS would start threads.
        return cosines

    def _term(self, stem: str) -> int:
        return self._rows[stem] if stem in self._rows else self.size + zlib.crc32(stem.encode()) // 4


@cache
def lexicon() -> Lexicon:
    return Lexicon()
