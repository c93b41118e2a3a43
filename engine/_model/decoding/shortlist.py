"""Cuts each row's logits down to the few that sampling needs, where they are: on a GPU they never reach the host."""

from collections.abc import Sequence

import numpy as np

from emotone.engine._model.runtime import OrtValue, Processor, open_session, small_graph
from emotone.engine._model.sampling import SHORTLIST, Shortlist, require_numbers

_GRAPH = """shortlist (float[R, V] logits, float[V] banned, int64[R, 1] asked)
    => (int64[R, K] tokens, float[R, K] scores, float[R, 1] asked_scores) {
    length = Constant<value_ints = [%d]>()
    allowed = Add(logits, banned)
    all_scores = LogSoftmax(allowed)
    scores, tokens = TopK(all_scores, length)
    asked_scores = GatherElements<axis = 1>(all_scores, asked)
}"""
_NEVER = -1e4


class Shortlister:
    def __init__(self, vocabulary: int, banned: Sequence[int], processor: Processor) -> None:
        self._session = open_session(small_graph(_GRAPH % SHORTLIST), processor, threads=1)
        penalties = np.zeros(vocabulary, np.float32)
        penalties[banned] = _NEVER
        self._banned = OrtValue.ortvalue_from_numpy(penalties, processor)

    def run(self, logits: OrtValue, asked: Sequence[int]) -> list[Shortlist]:
        """For each row, `asked` names a token to score however unlikely."""
        rows = {"asked": np.array(asked, np.int64)[:, None]}
        *lists, asked_scores = self._session.run(None, {"logits": logits, "banned": self._banned, **rows})
        require_numbers(asked_scores)  # One NaN among a row's logits makes all its scores NaN.
        return list(map(Shortlist, *(values.tolist() for values in lists), asked_scores[:, 0].tolist()))
