"""The adapter as a dial, on a tiny SmolLM3 whose lowest layer has none: the served graph against PyTorch."""

import numpy as np
import pytest
import torch
from transformers import AutoModelForCausalLM

from emotone.engine._emotions import Target
from emotone.engine._model.bundle import Bundle
from emotone.engine._model.decoding.batch import Batch
from emotone.engine._model.decoding.decoder import Decoder
from emotone.engine._model.decoding.generator import Generator
from emotone.engine._model.family import Steering
from emotone.engine._model.options import InferenceOptions
from emotone.engine._protocol import Request, Turn
from emotone.export._export import export_run
from emotone.export._shipped import RUNS
from emotone.train._adapter import set_strength
from emotone.train._restore import restore_generator
from emotone.train._train import train
from tests.export.test_parity import last_logits, open_decoder, reference_logits, step
from tests.support import backbones, tiny
from tests.train.evaluation.test_likelihood import in_training

IDS = list(range(10, 40))
CHAT = (Turn("user", "I lost my kite"), Turn("bot", "Oh no"), Turn("user", "I found a drum"))


@pytest.fixture(scope="module")
def run(workshop, tiny_recipe, corpora):
    keys = {
        "backbone": str(backbones.write_smollm3(workshop / "smollm3")),
        "first_adapted_layer": 1,
    }
    keys |= {"steps": 8, "learning_rate": 0.02, "validation_replies": 1, "strength": 0.8, "unasked_strength": 0.25}
    train(tiny_recipe.model_copy(update=keys), workshop / "dial", corpora, shipped=RUNS)
    return workshop / "dial"


@pytest.fixture(scope="module")
def bundle(workshop, run):
    export_run(run, workshop / "dial-bundle", reference=True)
    return Bundle.open(workshop / "dial-bundle")


@pytest.fixture
async def generator(bundle):
    generator = Generator(Batch(bundle, InferenceOptions(threads=1), "cpu", "fp16"))
    yield generator
    await generator.close()


@pytest.mark.parametrize(
    "request_",
    [
        Request(CHAT[:1], Target(("sad",)), seed=1),
        Request(
            CHAT, Target(("angry", "sad"), 2), seed=2, persona="I sold a lamp.", notes=("my kite",), quotation="Oh"
        ),
    ],
)
async def test_a_reply_is_as_likely_served_as_in_training(generator, run, request_):
    reply = tiny.REPLIES["sad"]
    served = await generator.likelihood(request_, reply, draws=3)
    assert served.log_probability == pytest.approx(in_training(restore_generator(run), request_, reply, 3), abs=0.05)


@torch.no_grad()
def test_at_zero_it_is_the_plain_backbone_and_so_is_optimums_graph(bundle, workshop):
    plain = AutoModelForCausalLM.from_pretrained(workshop / "smollm3")
    assert plain.config.no_rope_layers == [1, 0, 1, 0]
    expected, (decoder, _) = plain(torch.tensor([IDS])).logits[0, -1].numpy(), open_decoder(bundle, "fp16")
    np.testing.assert_allclose(last_logits(decoder, IDS, strength=0), expected, atol=0.05)
    np.testing.assert_allclose(reference_logits(bundle, IDS), expected, atol=1e-3)
    assert abs(last_logits(decoder, IDS, strength=1) - expected).max() > 1


@torch.no_grad()
@pytest.mark.parametrize("strength", [0.4, 1.2])
def test_a_strength_scales_the_adapter(bundle, run, strength):
    model = restore_generator(run)
    set_strength(model, strength)
    expected = model.backbone(torch.tensor([IDS])).last_hidden_state[0, -1] @ model.head.T
    np.testing.assert_allclose(
        last_logits(open_decoder(bundle, "fp16")[0], IDS, strength=strength), expected, atol=0.05
    )


@pytest.mark.parametrize("precision", ["int8", "fp16"])
def test_a_rows_strength_does_not_reach_its_batch_mates(bundle, precision):
    decoder, _ = open_decoder(bundle, precision)
    for row in range(3):
        decoder.prefill(row, IDS, past=0)
    before, after = (step(decoder, [7] * 3, [len(IDS)] * 3, [1, strength, 0]) for strength in (0, 1.2))
    np.testing.assert_array_equal(before[::2], after[::2])
    assert abs(before[1] - after[1]).max() > 0.5


async def test_the_prompt_gets_none_of_the_adapter_a_request_little_and_intensity_more(generator, monkeypatch):
    strengths, real = [], Decoder._run

    def recorded(decoder, outputs, row, ids, added, given, pasts):
        strengths.extend(given)
        return real(decoder, outputs, row, ids, added, given, pasts)

    async def of_the_reply(steering):
        strengths.clear()
        async with generator.read(Request(CHAT, seed=0), 1) as prefill:
            await prefill.write(steering)
        assert strengths[0] == 0
        (strength,) = set(strengths[1:])
        return strength

    monkeypatch.setattr(Decoder, "_run", recorded)
    assert await of_the_reply(Steering(Target(("sad",)), unasked=True)) == 0.25
    mild, usual, wild = [await of_the_reply(Steering(Target(("sad",), intensity))) for intensity in (1, 3, 5)]
    assert mild < usual == 0.8 < wild == 1
