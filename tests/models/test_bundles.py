import json
import logging
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from emotone.bot import _model
from emotone.bot._model import check_model, open_responder
from emotone.engine._errors import ModelError
from emotone.engine._inference.bundle import FORMAT, Bundle
from emotone.engine._inference.runtime import choose_processor
from emotone.engine._options import InferenceOptions
from emotone.export import _bundle
from emotone.export._bundle import build_bundle
from emotone.export._export import export_run
from emotone.export._shipped import RUNS, bundle_folder

ON_THE_CPU = InferenceOptions(device="cpu", threads=1)


async def start(name, cache, options=ON_THE_CPU):
    async with open_responder(str(name), cache, options):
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


@pytest.mark.parametrize(("gigabytes", "name"), [(2, "small"), (8, "default")])
def test_unset_the_model_is_the_best_that_fits(tmp_path, monkeypatch, gigabytes, name):
    monkeypatch.setattr(_model, "usable_memory", lambda: gigabytes * 2**30)
    assert check_model(None, tmp_path, ON_THE_CPU)[0].startswith(f"Model {name},")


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


def test_concurrent_first_runs_build_once(tiny_bundle, tiny_run, tmp_path, monkeypatch):
    builds, real = [], _bundle._write
    monkeypatch.setattr(_bundle, "_write", lambda *arguments: builds.append(real(*arguments)))
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda _: build_bundle(tiny_run, RUNS["reader"], tmp_path / "out", ["int8"]), range(3)))
    assert len(builds) == 1
    assert "whole" in check_model(str(tmp_path / "out"), tmp_path, ON_THE_CPU)[1]


def test_damaged_weights_are_never_built_into_a_bundle(tiny_bundle, tiny_run, tmp_path):
    run = shutil.copytree(tiny_run, tmp_path / "run")
    flip_a_bit(run / "weights.safetensors")
    with pytest.raises(ModelError, match="missing or damaged"):
        build_bundle(run, RUNS["reader"], tmp_path / "out", ["int8"])


def test_export_never_overwrites(tiny_run, copy):
    with pytest.raises(ModelError, match="already exists"):
        export_run(tiny_run, copy)
