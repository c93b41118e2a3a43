import asyncio
from dataclasses import replace

import pytest

from emotone.engine._emotions import Target
from emotone.engine._errors import ModelError
from emotone.engine._model.decoding.batch import Batch
from emotone.engine._model.decoding.cache import shared_length
from emotone.engine._model.decoding.decoder import Decoder
from emotone.engine._model.decoding.generator import Generator
from emotone.engine._model.decoding.job import Dictation, Job
from emotone.engine._model.family import Steering, generate
from emotone.engine._model.options import InferenceOptions
from emotone.engine._protocol import Turn
from tests.support import tiny
from tests.support.waiting import until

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


async def test_the_system_prompt_is_computed_once_and_changes_no_result(tiny_bundle, generator, batch, prefills):
    other = replace(HELLO, persona="I fixed my kite.")
    await generate(generator, tiny.asking("I sold a lamp", "angry"))
    for request in (HELLO, other):
        fresh = Generator(Batch(tiny_bundle, InferenceOptions(threads=1), "cpu", "int8"))
        alone, shared = [await each.likelihood(request, tiny.REPLIES["joyful"], 2) for each in (fresh, generator)]
        await fresh.close()
        assert prefills[-2] - prefills[-1] == shared_length(batch.format.system(), batch.format.system(request.persona))
        assert prefills[-1] < prefills[-2]
        assert shared.log_probability == pytest.approx(alone.log_probability, rel=0.01)


async def test_a_job_that_awaits_its_steering_neither_blocks_others_nor_is_changed_by_them(generator):
    alone, angry = await generate(generator, HELLO, 2), tiny.asking("I sold a lamp", "angry")
    async with generator.read(angry, 3) as first, generator.read(HELLO, 2) as second:
        assert tiny.likeliest(await generate(generator, tiny.asking("hi", "joyful"), 2)) == tiny.REPLIES["joyful"]
        assert tiny.likeliest(await first.write(Steering(angry.target))) == tiny.REPLIES["angry"]  # The second moves.
        waited = await second.write(Steering(HELLO.target))
    assert [one.text for one in waited] == [one.text for one in alone]
    assert [one.log_probability for one in waited] == pytest.approx([one.log_probability for one in alone], abs=0.05)


async def test_an_abandoned_job_frees_its_rows_for_one_that_waits(generator, batch):
    async with generator.read(HELLO, generator.rows):
        waiting = asyncio.create_task(generate(generator, HELLO))
        await until(lambda: batch.scheduler.waiting)
        assert not batch.scheduler.has_work
    assert tiny.likeliest(await waiting) == tiny.REPLIES["sad"]
    await until(lambda: not batch.scheduler.rows)


async def test_a_job_that_fails_while_it_awaits_its_steering_hears_of_it_when_it_writes(generator, monkeypatch):
    async with generator.read(HELLO, 2) as prefill:
        with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
            patch.setattr(Decoder, "step", lambda *_, **__: 1 / 0)
            await generate(generator, HELLO)
        with pytest.raises(ZeroDivisionError):
            await prefill.write(Steering(HELLO.target))
    assert tiny.likeliest(await generate(generator, HELLO)) == tiny.REPLIES["sad"]


async def test_a_slot_that_cannot_be_opened_fails_no_other_job(generator):
    async with generator.read(HELLO, 2) as other, generator.read(HELLO, 2) as failing:
        with pytest.raises(KeyError):
            await failing.write(Steering(Target(("sad",), intensity=9)))
        assert tiny.likeliest(await other.write(Steering(HELLO.target))) == tiny.REPLIES["sad"]


async def test_closing_cancels_a_job_that_was_read_and_refuses_a_new_one(batch):
    generator = Generator(batch)
    async with generator.read(HELLO, 2) as prefill:
        await generator.close()
        with pytest.raises(asyncio.CancelledError):
            await prefill.write(Steering(HELLO.target))
    with pytest.raises(ModelError, match="closed"):
        await generate(generator, HELLO)


@pytest.mark.parametrize(
    ("written", "kept"),
    [
        ("Oh no! It is a long wait. And then it", "Oh no! It is a long wait."),
        ('You said "no." Then you', 'You said "no."'),
        ("Is it far?\nIt is all of 3.5 mi", "Is it far?"),
        ("Here they are.\n1. Eggs\n2.", "Here they are.\n1. Eggs"),
        ("It was in 1945. Then Dr. Li and", "It was in 1945."),
        ("Roses are red,\nviolets are", "Roses are red"),
        ("It never ends", ""),
    ],
)
def test_a_reply_at_the_length_limit_ends_at_a_whole_sentence(batch, written, kept):
    job = Dictation(HELLO, 1, Steering(HELLO.target), reply=batch.format.encode(written))  # It has no end token.
    batch.scheduler.waiting.append(job)
    while batch.scheduler.has_work:
        batch.step()
    assert [(candidate.text, candidate.finished) for candidate in job.result.result()] == [(kept, False)]
