"""The plain Transformer, MEED and the CVAE, on both architectures: trained, exported and served."""

import math
from contextlib import asynccontextmanager

import numpy as np
import pytest
import torch

from emotone.engine import check_model, open_networks
from emotone.engine._emotions import LABELS, Target
from emotone.engine._errors import TrainingError
from emotone.engine._model.family import generate
from emotone.engine._model.options import InferenceOptions
from emotone.engine._protocol import Request, Turn
from emotone.engine._respond.responder import ModelResponder
from emotone.export._export import export_run
from emotone.export._shipped import RUNS, ShippedModels
from emotone.train._generator.objective import active_units
from emotone.train._generator.packing import padded
from emotone.train._papers.seq2seq import PaddedBatch, Seq2Seq
from emotone.train._recipe import load_recipe
from emotone.train._restore import restore_seq2seq
from emotone.train._train import train
from tests.support import tiny
from tests.train.papers.conftest import WORDINGS

ARCHITECTURES, SYSTEMS = ("paper", "compare"), ("plain", "meed", "cvae")


@asynccontextmanager
async def serving(folder):
    async with open_networks(str(folder), ShippedModels(folder), InferenceOptions(device="cpu", threads=1)) as model:
        yield model


def asking(verb, emotion):
    return tiny.asking(f"I {verb} my kite", emotion)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.parametrize("system", SYSTEMS)
async def test_each_learns_the_corpus_and_only_the_cvae_takes_a_target(trained, architecture, system):
    async with serving(trained(f"{architecture}_{system}").folder) as model:

        async def reply(verb, emotion):
            return (await generate(model.generator, asking(verb, emotion)))[0].text

        assert await reply("found", "joyful") in WORDINGS["joyful"]
        assert await reply("lost", "sad") in WORDINGS["sad"]
        glad, sorry = await reply("sold", "joyful"), await reply("sold", "sad")
    assert (glad in WORDINGS["joyful"] and sorry in WORDINGS["sad"]) if system == "cvae" else glad == sorry


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_meed_predicts_the_emotion_where_the_message_foretells_it(trained, architecture):
    """Without reading the message, every reply would be a toss-up."""
    assert trained(f"{architecture}_meed").manifest.generator.validation["emotion"] < 0.95 * math.log(2)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_the_latent_is_used(trained, architecture):
    figures = trained(f"{architecture}_cvae").manifest.generator.validation
    assert figures["kl"] > 0.5
    assert figures["active_units"] >= 1
    assert figures["reconstruction_shuffled"] > figures["reconstruction"] + 0.1


def test_a_primed_latent_is_used_from_the_first_step(shrunk, corpus, reader, tmp_path):
    def gain(replies):
        keys = {"latent_replies": replies, "steps": 1, "learning_rate": 1e-6}
        recipe = shrunk("compare_cvae").model_copy(update=keys)
        figures = train(recipe, tmp_path / str(replies), corpus, shipped=RUNS | {"reader": reader}).best
        return figures["reconstruction_shuffled"] - figures["reconstruction"]

    assert gain(15_000) > abs(gain(0)) + 0.02


def test_priming_runs_in_bfloat16_on_any_machine(shrunk, corpus, reader, tmp_path, monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: True)
    monkeypatch.setattr(torch.cpu, "_is_avx2_supported", lambda: False)  # Leaves out the 8-bit layers.
    recipe = shrunk("compare_cvae").model_copy(update={"latent_replies": 48, "steps": 1})
    figures = train(recipe, tmp_path, corpus, shipped=RUNS | {"reader": reader}).best
    assert math.isfinite(figures["reconstruction"])


def test_only_a_cvae_can_be_primed(shrunk, corpus, reader, tmp_path):
    recipe = shrunk("compare_meed").model_copy(update={"latent_replies": 1})
    with pytest.raises(TrainingError, match="Remove latent_replies"):
        train(recipe, tmp_path, corpus, shipped=RUNS | {"reader": reader})


def test_a_unit_is_active_only_if_it_varies():
    assert active_units(torch.tensor([[5.0, 0.01, 1.0], [5.0, -0.01, -1.0]])) == 1


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_the_three_recipes_have_one_budget_in_steps(architecture):
    own = {
        "system",
        "width",
        "latent",
        "bag_of_words_weight",
        "free_nats",
        "noise_annealing",
        "normalise",
        "latent_replies",
    }
    plain, meed, cvae = (load_recipe(f"{architecture}_{system}").model_dump(exclude=own) for system in SYSTEMS)
    assert plain == meed == cvae
    assert plain["steps"]


@pytest.mark.parametrize("system", SYSTEMS)
async def test_the_served_likelihood_is_pytorchs_on_a_padded_batch(trained, lab, system):
    turns = (Turn("user", "I lost my drum"), Turn("bot", "Oh no"), Turn("user", "I found a kite"))
    reply, request = "That is a shame, great kite", Request(turns, Target(("sad",)), seed=1)
    async with serving(trained(f"paper_{system}").folder) as model:
        served = await model.generator.likelihood(request, reply, draws=3)

    network = restore_seq2seq(lab / f"paper_{system}").requires_grad_(False)
    words, emotion = network.format.reply(reply), torch.eye(len(LABELS))[[LABELS.index("sad")]]
    context, written = network.format.context([turn.text for turn in turns]), network.format.decoder_input(words[:-1])
    rows = (torch.tensor([context + context[:4]]), torch.arange(len(context) + 4)[None] < len(context))
    batch = PaddedBatch(*rows, torch.tensor([written]), *padded([torch.tensor(words)]))
    noise = torch.from_numpy(np.random.default_rng(1).standard_normal((3, 1, 8), np.float32))
    draws = torch.stack([-network(batch, emotion, offset).reconstruction for offset in noise])
    assert served.log_probability == pytest.approx(float(draws.logsumexp(0)) - math.log(len(draws)), abs=0.05)
    assert served.tokens == len(words)


async def test_a_beam_has_its_replys_likelihood_and_the_bot_sends_one(trained, lab, tmp_path):
    trained("paper_plain")
    export_run(lab / "paper_plain", tmp_path / "bundle")
    async with serving(tmp_path / "bundle") as model:
        request = asking("found", "joyful")
        beams = await generate(model.generator, request, 2)
        assert {beam.text for beam in beams} == set(WORDINGS["joyful"])
        likelihood = await model.generator.likelihood(request, beams[1].text, draws=1)
        assert beams[1].log_probability == pytest.approx(likelihood.log_probability, abs=1e-3)
        response = await ModelResponder(model.reader, model.generator, 4).respond(Request(request.turns, seed=0))
    assert (response.text in WORDINGS["joyful"], response.fallback) == (True, False)
    assert check_model(str(tmp_path / "bundle"), ShippedModels(tmp_path), InferenceOptions())[0].endswith("(fp32).")


def test_a_new_decoder_layer_computes_what_its_pretrained_layer_did(shrunk, lab):
    network = Seq2Seq(lab / "roberta", shrunk("paper_plain")).eval()
    states, memory = torch.randn(1, 5, 32), torch.randn(1, 3, 32)
    decoded = network.decoder[0](states, encoder_hidden_states=memory)
    torch.testing.assert_close(decoded[0], network.encoder[0](states)[0], atol=1e-4, rtol=0)


def test_a_backbone_that_does_not_fit_is_refused(shrunk, corpus, reader, lab, tmp_path):
    for keys, complaint in (({"backbone": str(lab / "llama")}, "not a RoBERTa"), ({"layers": 3}, "only 2 layers")):
        with pytest.raises(TrainingError, match=complaint):
            train(shrunk("paper_cvae").model_copy(update=keys), tmp_path, corpus, shipped=RUNS | {"reader": reader})
