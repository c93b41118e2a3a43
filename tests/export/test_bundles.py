import errno
import json
import logging
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from emotone.engine import check_model, open_responder
from emotone.engine._errors import ModelError
from emotone.engine._model import loading
from emotone.engine._model.bundle import FORMAT, Bundle
from emotone.engine._model.decoding import batch
from emotone.engine._model.decoding.shortlist import Shortlister
from emotone.engine._model.options import InferenceOptions
from emotone.engine._model.runtime import OrtValue, choose_processor
from emotone.engine._protocol import Request, Turn
from emotone.export import _bundle
from emotone.export._bundle import build_bundle
from emotone.export._export import export_run
from emotone.export._shipped import RUNS, ShippedModels, bundle_folder

ON_THE_CPU = InferenceOptions(device="cpu", threads=1)


async def start(name, cache, options=ON_THE_CPU):
    async with open_responder(str(name), ShippedModels(cache), options):
        pass


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


@pytest.fixture
def copy(tiny_bundle, tmp_path):
    return shutil.copytree(tiny_bundle.folder, tmp_path / "copy")


async def test_the_start_names_the_device_in_one_line(tiny_bundle, tmp_path, caplog):
    with caplog.at_level(logging.INFO, "emotone"):
        await start(tiny_bundle.folder, tmp_path)
    assert caplog.messages == [f"Model {tiny_bundle.folder}, on the CPU (int8)."]


@pytest.mark.skipif(choose_processor("auto") == "cuda", reason="needs a machine without CUDA")
async def test_asking_for_cuda_without_it_fails_loudly(tiny_bundle, tmp_path):
    with pytest.raises(ModelError, match="CUDA did not initialise"):
        await start(tiny_bundle.folder, tmp_path, InferenceOptions(device="cuda"))


@pytest.mark.parametrize(
    "file", ["decoder_int8.data", "decoder_int8.onnx", "condition.onnx", "reader.onnx", "tokenizer.json"]
)
@pytest.mark.parametrize("harm", [flip_a_bit, lambda path: path.unlink()])
async def test_a_damaged_file_stops_the_start_with_one_remedy(copy, tmp_path, file, harm):
    harm(copy / file)
    with pytest.raises(ModelError, match=rf"{file} is missing or damaged. Write it again with `emotone export`.$"):
        await start(copy, tmp_path)


async def test_a_damaged_shipped_bundle_is_to_be_deleted(copy, tmp_path):
    (copy.rename(bundle_folder("small", "int8", tmp_path)) / "manifest.json").write_text("[1")
    with pytest.raises(ModelError, match="Delete that folder"):
        await start("small", tmp_path)


async def test_an_unknown_model_lists_the_choices(tmp_path):
    with pytest.raises(ModelError, match="default, small"):
        await start("smal", tmp_path)


def test_a_newer_format_asks_for_an_upgrade(copy):
    (copy / "manifest.json").write_text(json.dumps({"format": FORMAT + 1}))
    with pytest.raises(ModelError, match="Upgrade"):
        Bundle.open(copy)


@pytest.mark.parametrize(
    ("name", "device", "card", "memory", "choice"),
    [
        (None, "auto", None, 2, "small, on the CPU"),
        (None, "auto", None, 0.5, "small, on the CPU"),
        (None, "auto", None, 8, "default, on the CPU"),
        (None, "auto", 11, 2, "default, on CUDA"),
        (None, "auto", 7.9, 8, "default, on CUDA"),  # What an 8 GB card has free, and then one with a desktop on it.
        (None, "auto", 7.2, 8, "default, on the CPU"),
        (None, "auto", 5, 8, "default, on the CPU"),
        (None, "auto", 5, 3, "small, on CUDA"),
        (None, "auto", 1, 3, "small, on the CPU"),
        (None, "cuda", 5, 8, "small, on CUDA"),
        ("default", "auto", 5, 3, "default, on the CPU"),
        ("small", "auto", 5, 8, "small, on CUDA"),
        ("epbot", "auto", 5, 8, "epbot, on CUDA"),
    ],
)
def test_the_choice_is_the_best_that_fits_what_is_free(tmp_path, monkeypatch, name, device, card, memory, choice):
    monkeypatch.setattr(loading, "choose_processor", lambda _: "cuda" if card else "cpu")
    monkeypatch.setattr(loading, "free_memory", {"cuda": (card or 0) * 1e9, "cpu": memory * 1e9}.get)
    first, *others = check_model(name, ShippedModels(tmp_path), InferenceOptions(device=device))
    assert first.startswith(f"Model {choice}")
    assert any("default model needs" in line for line in others) >= (name is None and "small" in choice)


@pytest.mark.parametrize(
    "change",
    [
        lambda keys: keys["decoder"].update(layers=1),
        lambda keys: keys["decoder"].update(layers=3),
        lambda keys: keys["decoder"].update(hidden=32),
        lambda keys: keys["decoder"].update(key_value_heads=4),
        lambda keys: keys["decoder"].update(head_size=8),
        lambda keys: keys.update(latent=3),
        lambda keys: keys["labels"].pop(),
        lambda keys: keys["heads"].pop("crisis"),
        lambda keys: keys["heads"]["news"].pop(),
    ],
)
async def test_a_manifest_that_misdescribes_the_graphs_fails_the_doctor_and_the_start(copy, tmp_path, change):
    keys = json.loads((copy / "manifest.json").read_text())
    change(keys)
    (copy / "manifest.json").write_text(json.dumps(keys))
    complaint = r"manifest\.json is missing or damaged. Write it again"
    with pytest.raises(ModelError, match=complaint):
        check_model(str(copy), ShippedModels(tmp_path), ON_THE_CPU)
    with pytest.raises(ModelError, match=complaint):
        await start(copy, tmp_path)


@pytest.mark.parametrize(("rows", "room"), [(16, 8), (9, 4), (3, 2)])
async def test_the_room_is_that_of_the_batch_that_was_opened(tiny_bundle, tmp_path, monkeypatch, rows, room):
    monkeypatch.setitem(batch.MOST_ROWS, "cpu", rows)
    async with open_responder(str(tiny_bundle.folder), ShippedModels(tmp_path), ON_THE_CPU) as responder:
        assert responder.room == room


async def test_a_model_is_unwell_only_while_a_plain_message_fails_too(tiny_bundle, tmp_path, monkeypatch):
    real, request = Shortlister.run, Request((Turn("user", "I found a kite"),))

    def poisoned(shortlister, logits, *others):
        return real(shortlister, OrtValue.ortvalue_from_numpy(logits.numpy() * np.nan), *others)

    async with open_responder(str(tiny_bundle.folder), ShippedModels(tmp_path), ON_THE_CPU) as responder:
        with monkeypatch.context() as patch:
            patch.setattr(Shortlister, "run", poisoned)
            with pytest.raises(ModelError, match="NaN"):
                await responder.respond(request)
            assert not await responder.works()
        assert await responder.works()


def test_an_interrupted_build_leaves_nothing_and_a_killed_one_is_cleared(tiny_bundle, tiny_run, tmp_path, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(_bundle, "write_decoder", interrupt)
        build_bundle(tiny_run, RUNS["reader"], tmp_path / "out", ["int8"])
    assert not any(path.is_dir() for path in tmp_path.iterdir())

    (tmp_path / ".out.partial").mkdir()
    (tmp_path / ".out.partial" / "half").touch()
    build_bundle(tiny_run, RUNS["reader"], tmp_path / "out", ["int8"])
    assert "half" not in Bundle.open(tmp_path / "out").manifest.checksums


@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "No space left"), OSError("No space left to write 9 bytes")])
def test_a_full_disk_is_named_as_the_cause_and_nothing_is_left(tmp_path, error):
    def write(folder):
        (folder / "half").touch()
        raise error

    with pytest.raises(ModelError, match="out: No space left"):
        _bundle._build(tmp_path / "out", write)
    assert not any(path.is_dir() for path in tmp_path.iterdir())


def test_concurrent_first_runs_build_once(tiny_bundle, tiny_run, tmp_path, monkeypatch):
    builds, real = [], _bundle._write
    monkeypatch.setattr(_bundle, "_write", lambda *arguments: builds.append(arguments) or real(*arguments))
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda _: build_bundle(tiny_run, RUNS["reader"], tmp_path / "out", ["int8"]), range(3)))
    assert len(builds) == 1
    assert "whole" in check_model(str(tmp_path / "out"), ShippedModels(tmp_path), ON_THE_CPU)[1]


def test_damaged_weights_are_never_built_into_a_bundle(tiny_bundle, tiny_run, tmp_path):
    run = shutil.copytree(tiny_run, tmp_path / "run")
    flip_a_bit(run / "weights.safetensors")
    with pytest.raises(ModelError, match="missing or damaged"):
        build_bundle(run, RUNS["reader"], tmp_path / "out", ["int8"])


def test_export_never_overwrites(tiny_run, copy):
    with pytest.raises(ModelError, match="already exists"):
        export_run(tiny_run, copy)
