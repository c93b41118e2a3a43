"""The parts of decoding that touch no model: who is in the batch, and which token comes next."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from emotone.engine._model.bundle import DecoderShape
from emotone.engine._model.decoding.cache import HostCache, PrefixCache
from emotone.engine._model.decoding.job import Job
from emotone.engine._model.decoding.scheduler import Scheduler
from emotone.engine._model.family import Steering
from emotone.engine._model.sampling import Sampler, Shortlist
from tests.support import tiny

HELLO = tiny.asking("I found my kite", "sad")


@given(st.lists(st.integers(1, 4), min_size=1, max_size=12), st.randoms(use_true_random=False))
def test_the_scheduler_serves_every_job_in_order_within_its_rows(counts, rng):
    scheduler = Scheduler(max_rows=8)
    jobs = [Job(HELLO, candidates) for candidates in counts]
    scheduler.waiting += jobs
    started, cache = [], {}
    while scheduler.waiting or scheduler.running:
        if job := scheduler.admit():
            started.append(job)
            cache |= {draft.row: draft for draft in job.drafts}
        assert len(scheduler.rows) <= 8
        rng.choice(scheduler.rows).done = True
        scheduler.retire()
        for old_row, draft in scheduler.compact():
            cache[draft.row] = cache[old_row]
        assert [cache[row] for row in range(len(scheduler.rows))] == scheduler.rows
    assert started == jobs
    assert not scheduler.rows


@pytest.mark.parametrize(
    ("those_ended", "ends"), [([False, True], True), ([True], False), ([False, False, False], False)]
)
def test_a_job_ends_once_half_its_drafts_have_and_one_will_do(those_ended, ends):
    scheduler, job = Scheduler(max_rows=8), Job(HELLO, 4, Steering(None))
    scheduler.waiting.append(job)
    for draft, will_do in zip(scheduler.admit().drafts, those_ended, strict=False):
        draft.done, draft.will_do = True, will_do
    assert scheduler.retire() == [job] * ends
    list(scheduler.compact())
    ended = len(those_ended)
    assert (len(job.drafts), len(scheduler.rows)) == ((ended, 0) if ends else (4, 4 - ended))


def test_a_crowd_gets_fewer_candidates_each():
    scheduler = Scheduler(max_rows=16)
    scheduler.waiting += [Job(HELLO, 6) for _ in range(10)]
    assert len(scheduler.admit().drafts) == 2


def test_a_job_that_joins_a_busy_batch_leaves_rows_for_the_next():
    scheduler = Scheduler(max_rows=8)
    scheduler.waiting += [Job(HELLO, 2), Job(HELLO, 2), Job(HELLO, 4)]
    assert [len(scheduler.admit().drafts) for _ in range(3)] == [2, 2, 2]


def test_chats_share_the_system_prompt_as_far_as_it_is_everyone_s():
    rows = HostCache(DecoderShape(layers=1, key_value_heads=1, head_size=2), 1, 8, np.float32)
    prefixes, usual, in_persona = PrefixCache(rows, 1, [1, 2, 3]), [1, 2, 3, 4], [1, 2, 7, 8]
    prefixes.keep("ann", in_persona, 0)
    assert prefixes.restore("bob", in_persona, 0) == 2
    prefixes.keep("cy", usual, 0)
    prefixes.keep("ann", in_persona, 0)
    assert prefixes.restore("bob", usual, 0) == 3


def test_sampling_never_loops_and_a_bonus_sways_it_only_among_likely_tokens():
    logits, bonus = np.zeros((2, 50), np.float32)
    logits[[7, 8, 30]], bonus[[7, 30]] = [9, 9, 1], [10, 200]
    sampler, shortlist, rng = Sampler(0.4, loop_length=3, echo_length=3), Shortlist.of(logits), np.random.default_rng(0)
    assert {sampler.pick(shortlist, [1, 2, 7, 1, 2], [], rng)[0] for _ in range(30)} == {8}
    assert {sampler.pick(shortlist, [], [], rng, bonus)[0] for _ in range(30)} == {7}
