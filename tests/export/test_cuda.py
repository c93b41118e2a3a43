"""The CUDA path. What needs no GPU runs on the CPU provider; the rest skips without one."""

import asyncio

import numpy as np
import pytest

from emotone.engine._errors import ModelError
from emotone.engine._model import cuda
from emotone.engine._model.decoding import batch as batching
from emotone.engine._model.decoding.batch import Batch
from emotone.engine._model.decoding.cache import DeviceCache
from emotone.engine._model.decoding.decoder import Decoder
from emotone.engine._model.decoding.generator import Generator
from emotone.engine._model.decoding.shortlist import Shortlister
from emotone.engine._model.family import Steering, generate
from emotone.engine._model.options import InferenceOptions
from emotone.engine._model.runtime import OrtValue, open_session, small_graph
from emotone.engine._model.sampling import SHORTLIST, log_softmax
from tests.support import tiny
from tests.support.model import needs_cuda

on_both = pytest.mark.parametrize("processor", ["cpu", pytest.param("cuda", marks=needs_cuda)])


def out_of_memory(processor):
    """The error that onnxruntime really raises."""
    graph = small_graph("huge (int64[1] size) => (float[N] all) { all = ConstantOfShape(size) }")
    with pytest.raises(Exception) as caught:
        open_session(graph, processor).run(None, {"size": np.array([2**46])})
    return caught.value


@pytest.fixture
async def crowded(tiny_bundle, processor, monkeypatch):
    """A generator whose cache is kept as on a GPU, and its batch."""
    shape = tiny_bundle.manifest.decoder
    monkeypatch.setattr(batching, "_open_cache", lambda *_: DeviceCache(shape, 1, 480, np.float16, processor))
    batch = Batch(tiny_bundle, InferenceOptions(threads=1), processor, "fp16")
    generator = Generator(batch)
    yield generator, batch
    await generator.close()


@on_both
def test_a_shortlist_holds_the_likeliest_allowed_tokens_and_the_asked_score(processor):
    logits = np.random.default_rng(0).normal(0, 3, (3, 5000)).astype(np.float32)
    banned = logits.argmax(-1).tolist()
    found = Shortlister(5000, banned, processor).run(OrtValue.ortvalue_from_numpy(logits, processor), [7] * 3)
    logits[:, banned] = -np.inf
    scores = log_softmax(logits)
    assert found[0].tokens == np.argsort(-scores[0])[:SHORTLIST].tolist()
    np.testing.assert_allclose(found[0].scores, scores[0, found[0].tokens], atol=1e-4)
    assert found[1].asked_score == pytest.approx(scores[1, 7], abs=1e-4)


@on_both
async def test_running_out_of_memory_shrinks_the_batch_and_loses_no_message(crowded, processor, monkeypatch):
    (generator, batch), real, error = crowded, Decoder.step, out_of_memory(processor)

    def step(decoder, ids, *others, **options):
        if len(ids) > 16:
            raise error
        return real(decoder, ids, *others, **options)

    monkeypatch.setattr(Decoder, "step", step)
    emotions = list(tiny.REPLIES) * 7
    requests = map(tiny.asking, tiny.MESSAGES, emotions)
    results = await asyncio.gather(*(generate(generator, request, 4) for request in requests))
    assert list(map(tiny.likeliest, results)) == [tiny.REPLIES[emotion] for emotion in emotions]
    assert batch.scheduler.max_rows == 16


@on_both
@pytest.mark.parametrize("resizes", [True, False])
async def test_a_job_that_was_read_before_memory_ran_out_is_read_again_or_fails(
    crowded, processor, monkeypatch, resizes
):
    (generator, _), request, error = crowded, tiny.asking("I lost a kite", "sad"), out_of_memory(processor)

    def fail_once(*_):
        monkeypatch.undo()
        if not resizes:
            monkeypatch.setattr(DeviceCache, "resize", lambda *_: 1 / 0)
        raise error

    async with generator.read(request, 2) as prefill:
        monkeypatch.setattr(Decoder, "prefill", fail_once)
        (other,) = await asyncio.gather(generate(generator, request, 2), return_exceptions=True)
        (mine,) = await asyncio.gather(prefill.write(Steering(request.target)), return_exceptions=True)
    if resizes:
        assert (tiny.likeliest(mine), tiny.likeliest(other), generator.rows) == (*[tiny.REPLIES["sad"]] * 2, 32)
    else:
        assert mine is other is error


@on_both
async def test_a_batch_that_cannot_shrink_further_fails_its_request(crowded, processor, monkeypatch):
    error = out_of_memory(processor)

    def step(*_, **__):
        raise error

    monkeypatch.setattr(Decoder, "step", step)
    with pytest.raises(type(error)):
        await generate(crowded[0], tiny.asking("hi", "sad"))


@on_both
@pytest.mark.parametrize("wrong", [np.nan, np.inf])
def test_logits_that_are_not_numbers_are_an_error(processor, wrong):
    logits = np.zeros((2, 50), np.float32)
    logits[1, 30] = wrong
    with pytest.raises(ModelError, match="NaN"):
        Shortlister(50, [0], processor).run(OrtValue.ortvalue_from_numpy(logits, processor), [7, 7])


def test_a_reading_that_is_not_a_number_is_an_error():
    with pytest.raises(ModelError, match="NaN"):
        log_softmax(np.array([[0, np.nan]], np.float32))


def test_an_old_driver_is_named(monkeypatch):
    monkeypatch.setattr(cuda, "driver_version", lambda: 12040)
    assert "CUDA up to 12.4, and onnxruntime needs 13" in cuda.explain_failure(RuntimeError())
