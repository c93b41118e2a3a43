"""The served graphs against PyTorch and optimum, and each fast path against the plain one."""

import numpy as np
import pytest
import torch

from emotone.engine._model.bundle import CONDITION_GRAPH
from emotone.engine._model.decoding.cache import DeviceCache, HostCache
from emotone.engine._model.decoding.decoder import Decoder
from emotone.engine._model.reader import Reader
from emotone.engine._model.reader_input import Passage
from emotone.engine._model.runtime import open_session
from emotone.engine._model.sampling import log_softmax
from emotone.export._shipped import RUNS, WORDS
from emotone.train._restore import restore_generator, restore_multilingual, restore_reader
from tests.support import tiny
from tests.support.model import needs_cuda


def open_decoder(bundle, precision="int8", device=None):
    arguments = (bundle.manifest.decoder, 3, 256, np.float16 if precision == "fp16" else np.float32)
    cache = DeviceCache(*arguments, device) if device else HostCache(*arguments)
    return Decoder(bundle, precision, cache, threads=1), cache


def nothing_added(decoder, rows=1):
    return np.zeros((rows, decoder.hidden_size), np.float32)


def step(decoder, ids, pasts, strengths=None, added=None):
    added = nothing_added(decoder, len(ids)) if added is None else added
    return decoder.step(ids, added, strengths or [1] * len(ids), pasts, middle=False)[0].numpy().copy()


def last_logits(decoder, ids, added=None, strength=1):
    decoder.prefill(0, ids[:-1], past=0, strength=strength)
    return step(decoder, ids[-1:], [len(ids) - 1], [strength], added)[0]


def divergence(expected_logits, logits):
    expected, actual = log_softmax(np.asarray(expected_logits)), log_softmax(logits)
    return float((np.exp(expected) * (expected - actual)).sum())


def torch_logits(model, ids, added):
    with torch.no_grad():
        inputs = model.word_embeddings[ids]
        inputs[-1] += torch.from_numpy(added[0])
        return model.backbone(inputs_embeds=inputs[None]).last_hidden_state[0, -1] @ model.word_embeddings.T


@pytest.mark.parametrize(
    ("precision", "device"),
    [("int8", None), ("fp16", None), ("fp16", "cpu"), pytest.param("fp16", "cuda", marks=needs_cuda)],
)
def test_the_fused_decoder_matches_pytorch(tiny_run, tiny_bundle, precision, device):
    decoder, _ = open_decoder(tiny_bundle, precision, device)
    rng = np.random.default_rng(0)
    ids, added = rng.integers(3, 250, 20).tolist(), rng.normal(0, 0.3, (1, decoder.hidden_size)).astype(np.float32)
    expected = torch_logits(restore_generator(tiny_run), ids, added)
    np.testing.assert_allclose(last_logits(decoder, ids, added), expected, atol=0.3 if precision == "int8" else 0.03)


def test_the_shipped_small_model_matches_pytorch(small_bundle):
    model, (decoder, _) = restore_generator(RUNS["small"]), open_decoder(small_bundle)
    request = tiny.asking("My cat knocked the plant over again.", "annoyed")
    prompt = model.format.prompt(request, 384).ids
    for reply in ("", "Oh no, not", "That cat of yours is"):
        ids = prompt + model.format.slot(request.target) + model.format.encode(reply)
        assert divergence(torch_logits(model, ids, nothing_added(decoder)), last_logits(decoder, ids)) < 0.03


def reference_logits(bundle, ids):
    reference, shape = open_session(bundle.folder / "reference" / "model.onnx"), bundle.manifest.decoder
    ids = np.array([ids])
    no_past = np.zeros((1, shape.key_value_heads, 0, shape.head_size), np.float32)
    inputs = {entry.name: no_past for entry in reference.get_inputs()}
    inputs |= {"input_ids": ids, "attention_mask": np.ones_like(ids), "position_ids": np.arange(ids.size)[None]}
    return reference.run(["logits"], inputs)[0][0, -1]


def test_the_fused_decoder_matches_optimums_graph(tiny_bundle):
    ids = list(range(10, 30))
    served = last_logits(open_decoder(tiny_bundle, "fp16")[0], ids, strength=0)
    np.testing.assert_allclose(served, reference_logits(tiny_bundle, ids), atol=0.03)


def test_a_cached_prefix_gives_the_hidden_states_of_an_uncached_one(tiny_bundle):
    decoder, cache = open_decoder(tiny_bundle)
    ids = list(range(10, 40))
    whole = decoder.prefill(0, ids, past=0).last
    cache.write(2, cache.read(0, 18))
    np.testing.assert_allclose(decoder.prefill(2, ids[18:], past=18).last, whole[18:], atol=0.05)


@pytest.mark.parametrize("device", [None, "cpu", pytest.param("cuda", marks=needs_cuda)])
def test_a_row_in_a_ragged_batch_gets_the_logits_that_it_gets_alone(tiny_bundle, device):
    decoder, cache = open_decoder(tiny_bundle, "fp16" if device else "int8", device)
    short, long = list(range(10, 18)), list(range(50, 90))
    alone = [last_logits(decoder, ids) for ids in (short, long, short)]
    decoder.prefill(0, short[:-1], past=0, strength=1)
    decoder.prefill(1, long[:-1], past=0, strength=1)
    cache.copy(0, 2, len(short) - 1)
    batched = step(decoder, [short[-1], long[-1], short[-1]], [7, 39, 7])
    np.testing.assert_allclose(batched, alone, atol=0.05)


def test_at_one_batch_size_a_rows_logits_are_identical_whoever_its_mates_are(small_bundle):
    (decoder, _), mine = open_decoder(small_bundle), list(range(100, 120))

    def beside(*mates):
        rows = [mine, *mates]
        for row, ids in enumerate(rows):
            decoder.prefill(row, ids[:-1], past=0)
        return step(decoder, [ids[-1] for ids in rows], [len(ids) - 1 for ids in rows])[0]

    np.testing.assert_array_equal(beside([7, 8, 9], [500] * 5), beside(list(range(900, 950)), [3] * 33))


def test_the_condition_graph_matches_pytorch(tiny_run, tiny_bundle):
    torch.manual_seed(0)
    inputs = {"context": torch.randn(3, 7, 64), "emotion": torch.rand(3, 33), "noise": torch.randn(3, 128)}
    (slot,) = open_session(tiny_bundle.file(CONDITION_GRAPH)).run(
        None, {key: value.numpy() for key, value in inputs.items()}
    )
    np.testing.assert_allclose(slot, restore_generator(tiny_run).cvae(**inputs).detach(), atol=1e-4)


def test_the_reader_matches_pytorch_whoever_shares_its_batch(small_bundle):
    passages = [Passage("yeah", ("my mum is in hospital",)), Passage("We won! " * 100), Passage("ok")]
    model = restore_reader(RUNS["reader"], WORDS)
    readings = Reader(small_bundle).read(passages)
    for passage, reading in zip(passages, readings, strict=True):
        expected = model.read([passage])
        for head, odds in reading.items():
            np.testing.assert_allclose(list(odds.values()), expected[head][0].exp().detach(), atol=1e-3)


def test_the_multilingual_reader_matches_pytorch_whoever_shares_its_batch(small_bundle):
    passages = [Passage("oui", ("Ça va ?", "mon père est malade")), Passage("¡Ganamos! " * 100), Passage("\ud83d да")]
    expected = restore_multilingual(RUNS["multilingual"]).read(passages)["care"].exp().detach()
    readings = Reader(small_bundle).multilingual.read(passages)
    np.testing.assert_allclose([list(odds.values()) for odds in readings], expected, atol=5e-3)
