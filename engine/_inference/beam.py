"""Beam search. It touches no model: its caller scores the live beams, and it keeps the best continuations."""

import numpy as np

from emotone.engine._inference.sampling import Floats, continuations

Words = tuple[int, ...]

_LOOP_LENGTH = 3


class BeamSearch:
    def __init__(self, width: int, end: int, most_tokens: int) -> None:
        self._width, self._end, self._most_tokens = width, end, most_tokens
        self._live: dict[Words, float] = {(): 0}
        self._ended: dict[Words, float] = {}

    @property
    def live(self) -> list[Words]:
        """The beams to go on with. Each one that ends narrows the search, until there are none."""
        return [words for words in self._live if len(words) < self._most_tokens]

    def advance(self, log_probabilities: Floats) -> None:
        """Take a row of scores for each live beam. No reply is empty, or says the same three tokens twice."""
        beams, room = self.live, self._width - len(self._ended)
        totals = log_probabilities + np.array([self._live[words] for words in beams])[:, None]
        for row, words in zip(totals, beams, strict=True):
            row[continuations(words, words, _LOOP_LENGTH) if words else self._end] = -np.inf
        self._live = {}
        for place in np.argpartition(totals, -min(room, totals.size), axis=None)[-room:].tolist():
            beam, word = divmod(place, totals.shape[1])
            if np.isfinite(total := float(totals[beam, word])):
                (self._ended if word == self._end else self._live)[(*beams[beam], word)] = total

    def best(self, count: int) -> list[tuple[Words, float]]:
        """Replies and their log-probabilities, by their mean a token: the sum would always favour the shortest."""
        ended, cut_off = (
            sorted(beams.items(), key=lambda beam: -beam[1] / len(beam[0])) for beams in (self._ended, self._live)
        )
        return (ended + cut_off)[:count]
