import asyncio
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from emotone.engine._inference.batch import Batch
from emotone.engine._inference.decoder import Decoder
from emotone.engine._inference.family import Steering, generate
from emotone.engine._inference.generator import Generator
from emotone.engine._inference.job import Job
from emotone.engine._inference.sampling import Sampler, Shortlist
from emotone.engine._inference.scheduler import Scheduler
from emotone.engine._options import InferenceOptions
from emotone.engine._protocol import Turn
from tests.models import tiny

HELLO = tiny.asking("I found my kite", "sad")


@pytest.fixture
def batch(tiny_bundle):
    return Batch(tiny_bundle, InferenceOptions(threads=1), "cpu", "int8")


@pytest.fixture
async def generator(batch):
    generator = Generator(batch)
    yield generator
    await generator.close()


@pytest.fixture
def prefills(monkeypatch):
    """How many tokens of each prompt were computed. A slot, which has a vector added, is not counted."""
    sizes, real = [], Decoder.prefill

    def counted(decoder, row, ids, past, *slot):
        sizes.extend([] if slot else [len(ids)])
        return real(decoder, row, ids, past, *slot)

    monkeypatch.setattr(Decoder, "prefill", counted)
    return sizes


async def test_many_requests_at_once_each_get_their_own_emotions_reply_from_one_prefill(generator, prefills):
    emotions = list(tiny.REPLIES) * 7
    requests = map(tiny.asking, tiny.MESSAGES, emotions)
    results = await asyncio.gather(*(generate(generator, request, 3) for request in requests))
    assert list(map(tiny.likeliest, results)) == [tiny.REPLIES[emotion] for emotion in emotions]
    assert len(prefills) == len(emotions)


async def test_the_next_turn_reuses_the_prefix_until_it_is_forgotten(generator, batch, prefills):
    later = replace(HELLO, turns=(*HELLO.turns, Turn("bot", "Oh no"), Turn("user", "I sold it")), cache_key="a")
    await generate(generator, replace(HELLO, cache_key="a"))
    (cached,) = await generate(generator, later)
    await generator.forget("a")
    (uncached,) = await generate(generator, later)
    assert prefills[0] + prefills[1] == len(batch.format.system()) + prefills[2]
    assert cached.text == uncached.text
    assert cached.log_probability == pytest.approx(uncached.log_probability, abs=0.2)


def test_a_cancelled_job_leaves_the_batch_at_the_next_step(batch):
    cancelled, other = (Job(HELLO, 2, Steering(HELLO.target)) for _ in range(2))
    batch.scheduler.waiting += [cancelled, other]
    batch.step()
    batch.step()
    cancelled.result.cancel()
    batch.step()
    assert batch.scheduler.rows == other.drafts[::-1]


@pytest.mark.parametrize("broken", ["prefill", "step"])
async def test_a_failed_inference_fails_its_request_and_not_the_next(generator, monkeypatch, broken):
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Decoder, broken, lambda *_, **__: 1 / 0)
        await generate(generator, HELLO)
    assert (await generate(generator, HELLO))[0].text == tiny.REPLIES["sad"]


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


def test_a_crowd_gets_fewer_candidates_each():
    scheduler = Scheduler(max_rows=16)
    scheduler.waiting += [Job(HELLO, 6) for _ in range(10)]
    assert len(scheduler.admit().drafts) == 2


def test_sampling_never_loops_and_a_bonus_sways_it_only_among_likely_tokens():
    logits, bonus = np.zeros((2, 50), np.float32)
    logits[[7, 8, 30]], bonus[[7, 30]] = [9, 9, 1], [10, 200]
    sampler, shortlist, rng = Sampler(0.4, loop_length=3, echo_length=3), Shortlist.of(logits), np.random.default_rng(0)
    assert {sampler.pick(shortlist, [1, 2, 7, 1, 2], [], rng)[0] for _ in range(30)} == {8}
    assert {sampler.pick(shortlist, [], [], rng, bonus)[0] for _ in range(30)} == {7}
