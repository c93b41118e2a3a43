"""onnxruntime's real CUDA provider over mock_cuda.c: placement, memory and faults, though no kernel runs."""

import asyncio
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest

from emotone.engine import check_model, open_responder, try_model
from emotone.engine._errors import ModelError
from emotone.engine._model import cuda, runtime
from emotone.engine._model.bundle import Bundle, DecoderShape, decoder_files
from emotone.engine._model.decoding import cache
from emotone.engine._model.options import InferenceOptions
from emotone.engine._protocol import Request, Turn
from emotone.export._shipped import ShippedModels
from tests.export import mock_cuda
from tests.export.mock_cuda import Card

pytestmark = pytest.mark.skipif(
    not (shutil.which("cc") and shutil.which("nm") and mock_cuda.PROVIDER.exists())
    or cuda.driver_version() is not None,
    reason="needs a C compiler and onnxruntime-gpu on Linux, and no real CUDA",
)

MB = 2**20
ON_THE_CARD = InferenceOptions(device="cuda", threads=1, context_tokens=1500)
LONG_CHAT = Request(tuple(Turn(role, f"I found {n} kites. " * 9) for n in range(40) for role in ("bot", "user")))


@pytest.fixture(scope="session")
def library(tmp_path_factory):
    return mock_cuda.build(tmp_path_factory.mktemp("mock"))


@pytest.fixture
def on_the_mock(library, tmp_path):
    return lambda *arguments, **options: mock_cuda.run(library, tmp_path, *arguments, **options)


def resize_a_large_cache():
    card, shape = Card(), DecoderShape(layers=36, key_value_heads=4, head_size=128)
    row = 36 * 2 * 4 * 128 * 2 * 1200
    rows = cache.DeviceCache(shape, 64, 1200, np.float16, "cuda")
    assert card.used.value == pytest.approx(64 * row, abs=MB)
    rows.resize(32, 8)
    assert card.used.value == pytest.approx(32 * row, abs=MB)

    card.budget.value = 33 * row  # The rows would fit, but not the work on them.
    rows.resize(64, 8, lambda: rows.copy(0, 1, 1))
    assert (rows.rows, card.used.value) == (16, pytest.approx(17 * row, abs=MB))

    card.budget.value = 4 * row
    with pytest.raises(ModelError, match="out of memory"):
        rows.resize(8, 8)


def test_the_cache_takes_just_its_size_and_halving_it_frees_half(on_the_mock):
    on_the_mock(resize_a_large_cache)


def serve_on_cards_of_many_sizes(folder):
    async def room_within(budget):
        card.budget.value = budget
        try:
            async with open_responder(folder, ShippedModels(Path(folder)), ON_THE_CARD) as responder:
                room, card.peak = responder.room, card.used.value
                try:
                    await asyncio.gather(*(responder.respond(LONG_CHAT) for _ in range(2)))
                except Exception as error:
                    raise AssertionError(f"It started within {budget // MB} MB, and then failed.") from error
                return room
        except ModelError as error:
            assert 'model.device = "cpu"' in str(error)
            return 0

    card, cache._SPARE_BYTES = Card(), 8 * MB  # In proportion to the tiny model.
    assert asyncio.run(room_within(2**34)) == 32
    assert not card.tf32_asked.value
    needed = card.peak + cache._SPARE_BYTES
    rooms = [asyncio.run(room_within(needed - short * MB)) for short in (-1, 10, 20, 25, 60)]
    assert asyncio.run(room_within(50 * MB)) == 0
    assert (rooms == sorted(rooms, reverse=True), rooms[0], rooms[-1]) == (True, 32, 0), rooms
    assert len(set(rooms)) >= 3, rooms


def test_on_a_card_of_any_size_it_either_refuses_to_start_or_answers(on_the_mock, tiny_bundle):
    on_the_mock(serve_on_cards_of_many_sizes, tiny_bundle.folder)


def place_the_graphs(folder):
    options = runtime.onnxruntime.SessionOptions()
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    small = map(runtime.small_graph, (cache._ZEROS, cache._COPY_A_ROW, runtime._TRIAL))
    for graph in (*small, Bundle.open(Path(folder)).file(decoder_files("fp16")[0])):
        session = runtime.InferenceSession(graph, options, ["CUDAExecutionProvider"], enable_fallback=False)
        assert session.get_providers()[0] == "CUDAExecutionProvider"


def test_no_node_of_the_decoder_or_the_cache_falls_back_to_the_cpu(on_the_mock, tiny_bundle):
    on_the_mock(place_the_graphs, tiny_bundle.folder)


def test_tied_embeddings_are_on_the_card_once(tiny_bundle):
    graph = onnx.load(tiny_bundle.file(decoder_files("fp16")[0]), load_external_data=False).graph
    vocabulary = next(out.type.tensor_type.shape.dim[1].dim_value for out in graph.output if out.name == "logits")
    assert sum(vocabulary in tensor.dims for tensor in graph.initializer) == 1


def compare_with_the_cpu(folder):
    with pytest.raises(ModelError, match=r'on the GPU and on the CPU.*Set model.device = "cpu"'):
        asyncio.run(try_model(folder, ShippedModels(Path(folder)), ON_THE_CARD))


def test_a_card_that_computes_nothing_fails_the_doctor_s_parity_check(on_the_mock, tiny_bundle):
    on_the_mock(compare_with_the_cpu, tiny_bundle.folder)


def lose_the_context(folder):
    async def serve():
        async with open_responder(folder, ShippedModels(Path(folder)), ON_THE_CARD) as responder:
            await responder.respond(LONG_CHAT)
            assert await responder.works()
            Card().launch_error.value = mock_cuda.ILLEGAL_ADDRESS
            with pytest.raises(Exception, match="illegal memory access"):
                await responder.respond(LONG_CHAT)
            assert not await responder.works()

    asyncio.run(serve())


def test_a_dead_context_makes_the_model_unwell(on_the_mock, tiny_bundle):
    on_the_mock(lose_the_context, tiny_bundle.folder)


def ask_the_doctor(folder, megabytes, launch_error, *findings):
    card = Card()
    card.budget.value, card.launch_error.value = int(megabytes) * MB, int(launch_error)
    report = " ".join(check_model(None, ShippedModels(Path(folder)), InferenceOptions()))
    assert all(finding in report for finding in findings), report


@pytest.mark.parametrize(
    ("megabytes", "launch_error", "without", "findings"),
    [
        (12000, 0, None, ["default, on CUDA"]),
        (4000, 0, None, ["GB on the GPU, and 4.2 GB are free"]),
        (0, 0, None, ["on the CPU", "no free memory"]),
        (12000, mock_cuda.NO_KERNEL_IMAGE, None, ["on the CPU", "no code for this card"]),
        (12000, 0, "libcurand.so.10", ["on the CPU", "needs cuRAND"]),
        (12000, 0, "libcublas.so.13", ["on the CPU", "needs cuBLAS"]),
    ],
)
def test_a_card_is_used_only_if_it_works_and_else_the_cause_is_named(
    on_the_mock, tmp_path, megabytes, launch_error, without, findings
):
    on_the_mock(ask_the_doctor, tmp_path, megabytes, launch_error, *findings, without=without)
