import itertools

import numpy as np
import pytest

from emotone.engine._model.papers.seq2seq import BeamSearch

END = 0


def search(table, width, most_tokens):
    """`table` gives each word's log-probability after the one before."""
    beams = BeamSearch(width, END, most_tokens)
    while live := beams.live:
        beams.advance(np.stack([table[words[-1] if words else END] for words in live]))
    return beams.best(width)


@pytest.mark.parametrize("seed", range(5))
def test_a_beam_wide_enough_finds_the_best_of_all_replies(seed):
    table = np.log(np.random.default_rng(seed).dirichlet(np.ones(4), 4))
    replies = [(*words, END) for length in (1, 2, 3) for words in itertools.product((1, 2, 3), repeat=length)]
    totals = {reply: sum(table[pair] for pair in itertools.pairwise((END, *reply))) for reply in replies}
    best = max(replies, key=lambda reply: totals[reply] / len(reply))
    assert search(table, 200, 4)[0] == (best, pytest.approx(totals[best]))


def test_it_escapes_a_loop_and_stops_at_the_limit():
    table = np.log([[0.001, 0.99, 0.009]] * 3)
    assert search(table, 1, 5)[0][0] == (1, 1, 1, 2, 1)
