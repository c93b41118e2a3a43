"""The served generator's likelihood of a given reply, against PyTorch."""

import asyncio
import math

import numpy as np
import pytest
import torch

from emotone.engine._emotions import LABELS
from emotone.engine._errors import ModelError
from emotone.engine._inference.batch import Batch
from emotone.engine._inference.dictation import dictations, mean_likelihood
from emotone.engine._inference.generator import Generator
from emotone.engine._inference.job import REPLY_TOKENS, Candidate, GenerationRequest
from emotone.engine._options import InferenceOptions
from emotone.engine._protocol import Turn
from emotone.train._restore import restore_generator
from tests.models import tiny

TURNS = (Turn("user", "I found my kite"),)


@pytest.fixture
async def generator(tiny_bundle):
    generator = Generator(Batch(tiny_bundle, InferenceOptions(threads=1, context_tokens=64), "cpu", "fp16"))
    yield generator
    await generator.close()


@torch.no_grad()
def in_pytorch(model, emotion, reply, rng):
    """log p(reply | z), for one draw from the prior."""
    prompt, newest = model.format.prompt(TURNS, 64)
    ids = [*model.format.encode(reply), model.format.end]
    context = model.backbone(torch.tensor([prompt])).last_hidden_state[:, newest:]
    noise = torch.from_numpy(rng.standard_normal((1, model.cvae.latent), np.float32))
    inputs = model.word_embeddings[prompt + model.format.slot + ids[:-1]]
    inputs[len(prompt) : len(prompt) + 2] += model.cvae(
        context, torch.eye(len(LABELS))[[LABELS.index(emotion)]], noise
    )[0]
    logits = model.backbone(inputs_embeds=inputs[None]).last_hidden_state[0, -len(ids) :] @ model.word_embeddings.T
    logits[:, [token for token in model.format.control_tokens if token != model.format.end]] = -math.inf
    return float(logits.log_softmax(-1)[range(len(ids)), ids].sum())


@pytest.mark.parametrize("emotion", ["sad", "joyful"])
async def test_it_is_the_mean_probability_over_the_priors_draws_without_guidance(generator, tiny_run, emotion):
    model, reply = restore_generator(tiny_run), tiny.REPLIES["sad"]
    draws = [in_pytorch(model, emotion, reply, rng) for rng in np.random.default_rng(5).spawn(4)]
    result = await generator.likelihood(GenerationRequest(TURNS, {emotion: 1}, guidance=2, candidates=4, seed=5), reply)
    assert result.log_probability == pytest.approx(math.log(np.exp(draws).mean()), abs=0.02)
    assert result.tokens == len(model.format.encode(reply)) + 1


def test_probabilities_are_averaged_however_small_they_are():
    draws = [Candidate("", -2000 + math.log(odds), finished=True) for odds in (1, 5)]
    assert mean_likelihood(draws) == pytest.approx(-2000 + math.log(3))


def test_draws_beyond_the_batchs_rows_are_split_and_differ():
    jobs = list(dictations(GenerationRequest(TURNS, {}, candidates=40, seed=0), [5], max_rows=16))
    assert [job.fewest_candidates for job in jobs] == [16, 16, 8]
    assert len({job.request.seed for job in jobs}) == 3


async def test_a_crowd_changes_neither_it_nor_their_replies(generator):
    request = GenerationRequest(TURNS, {"angry": 1}, candidates=20, seed=1)
    alone = await generator.likelihood(request, "Oh no, what news!")
    others = [generator.generate(GenerationRequest(TURNS, {"joyful": 1}, candidates=4, seed=n)) for n in range(6)]
    crowded, *replies = await asyncio.gather(generator.likelihood(request, "Oh no, what news!"), *others)
    assert crowded.log_probability == pytest.approx(alone.log_probability, abs=0.05)
    assert {max(each, key=lambda one: one.log_probability).text for each in replies} == {tiny.REPLIES["joyful"]}


async def test_a_long_reply_is_scored_whole_until_it_leaves_no_room_for_its_context(generator):
    request = GenerationRequest(TURNS * 30, {"sad": 1}, seed=0)
    short, long = [await generator.likelihood(request, "I" + " kite" * words) for words in (REPLY_TOKENS, 70)]
    assert long.tokens == 72
    assert long.log_probability < short.log_probability - 22
    with pytest.raises(ModelError, match="Raise context_tokens"):
        await generator.likelihood(request, " kite" * 200)
