"""The served generator's likelihood of a given reply, against PyTorch."""

import asyncio
import math
from dataclasses import replace

import numpy as np
import pytest
import torch

from emotone.engine._errors import ModelError
from emotone.engine._model.decoding.batch import Batch
from emotone.engine._model.decoding.generator import Generator
from emotone.engine._model.decoding.job import REPLY_TOKENS, dictations, mean_likelihood
from emotone.engine._model.family import Candidate, generate
from emotone.engine._model.options import InferenceOptions
from emotone.engine._protocol import Turn
from emotone.train._corpora.voice import Answer
from emotone.train._generator.task import encoded
from emotone.train._restore import restore_generator
from tests.support import tiny

MESSAGE = "I found my kite"


@pytest.fixture
async def generator(tiny_bundle):
    generator = Generator(Batch(tiny_bundle, InferenceOptions(threads=1, context_tokens=64), "cpu", "fp16"))
    yield generator
    await generator.close()


@torch.no_grad()
def in_training(model, request, reply, draws):
    """The logarithm of the mean of p(reply | z), over the draws from the prior that the request's seed gives."""
    batch = model.pack(list(encoded(model.format, [Answer(request, reply)] * draws)))
    noise = [
        rng.standard_normal(model.cvae.latent, np.float32) for rng in np.random.default_rng(request.seed).spawn(draws)
    ]
    offsets, strength = torch.tensor(np.stack(noise)), model.format.style.strength_for(request.target)
    layers, cache = model._read(batch)
    slot = model.cvae(layers[-1][0, batch.context_indices].float(), batch.emotions, offsets, batch.context_mask)
    states = model._write(batch, slot, cache, len(model.backbone.layers), strength)
    logits = model.backbone.norm(states[batch.predicts_word]) @ model.head.T
    logits[:, [token for token in model.format.control_tokens if token != model.format.end]] = -math.inf
    scores = logits.log_softmax(-1)[range(len(logits)), batch.next_ids]
    return float(scores.view(draws, -1).sum(-1).logsumexp(0)) - math.log(draws)


@pytest.mark.parametrize("emotion", ["sad", "joyful"])
async def test_it_is_the_mean_probability_over_the_priors_draws(generator, tiny_run, emotion):
    model, request, reply = restore_generator(tiny_run), tiny.asking(MESSAGE, emotion), tiny.REPLIES["sad"]
    result = await generator.likelihood(request, reply, draws=4)
    assert result.log_probability == pytest.approx(in_training(model, request, reply, draws=4), abs=0.02)
    assert result.tokens == len(model.format.encode(reply)) + 1


def test_probabilities_are_averaged_however_small_they_are():
    draws = [Candidate("", -2000 + math.log(odds), finished=True) for odds in (1, 5)]
    assert mean_likelihood(draws) == pytest.approx(-2000 + math.log(3))


def test_draws_beyond_the_batchs_rows_are_split_and_differ():
    jobs = list(dictations(tiny.asking(MESSAGE, "sad"), [5], draws=40, max_rows=16))
    assert [job.fewest_candidates for job in jobs] == [16, 16, 8]
    assert len({job.request.seed for job in jobs}) == 3


async def test_a_crowd_changes_neither_it_nor_their_replies(generator):
    request = tiny.asking(MESSAGE, "angry")
    alone = await generator.likelihood(request, "Oh no, what news!", 20)
    others = [generate(generator, tiny.asking(MESSAGE, "joyful", seed=n), 4) for n in range(6)]
    crowded, *replies = await asyncio.gather(generator.likelihood(request, "Oh no, what news!", 20), *others)
    assert crowded.log_probability == pytest.approx(alone.log_probability, abs=0.05)
    assert set(map(tiny.likeliest, replies)) == {tiny.REPLIES["joyful"]}


async def test_a_long_reply_is_scored_whole_until_it_leaves_no_room_for_its_context(generator):
    request = replace(tiny.asking(MESSAGE, "sad"), turns=(Turn("user", MESSAGE),) * 30)
    short, long = [await generator.likelihood(request, "I" + " kite" * (REPLY_TOKENS + more), 1) for more in (0, 20)]
    assert long.tokens == REPLY_TOKENS + 22
    assert long.log_probability < short.log_probability - 20
    with pytest.raises(ModelError, match="Raise context_tokens"):
        await generator.likelihood(request, " kite" * 200, 1)
