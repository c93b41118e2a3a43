"""What the first release wrote: runs of format 1 and bundles of format 2, whose adapter is merged."""

import json
import shutil

import pytest
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from emotone.engine import check_model, open_responder
from emotone.engine._model.bundle import Bundle
from emotone.engine._model.options import InferenceOptions
from emotone.export._export import export_run
from emotone.export._shipped import RUNS, ShippedModels
from emotone.train._generator import own_dialogues
from emotone.train._recipe import GeneratorRecipe
from emotone.train._train import train
from tests.export.test_parity import last_logits, open_decoder, reference_logits
from tests.support import tiny
from tests.train.papers.conftest import WORDINGS

LATER_KEYS = ("system_prompt", "persona", "dial", "strength", "unasked_strength", "first_adapted_layer")


def as_first_released(record):
    recipe = {key: value for key, value in record["recipe"].items() if key not in LATER_KEYS}
    return record | {"format": 1, "recipe": recipe | {"preference_weight": 0}}


@pytest.fixture(scope="module")
def undialled_run(shrunk, corpus, reader, lab):
    recipe = shrunk("compare_cvae").model_copy(update={"dial": False, "emotion_dropout": 0.15})
    train(recipe, lab / "undialled", corpus, shipped=RUNS | {"reader": reader})
    return lab / "undialled"


@pytest.fixture
def old_run(undialled_run, tmp_path):
    run = shutil.copytree(undialled_run, tmp_path / "run")
    (run / "run.json").write_text(json.dumps(as_first_released(json.loads((run / "run.json").read_text()))))
    with safe_open(checkpoint := run / "checkpoint.safetensors", "pt") as file:
        state = as_first_released(json.loads(file.metadata()["state"]))
    save_file(load_file(checkpoint), run / "changed", {"state": json.dumps(state | {"step": state["step"] - 2})})
    (run / "changed").replace(checkpoint)
    return run


async def test_its_runs_still_export_and_its_bundles_still_serve(old_run, reader, tmp_path, monkeypatch):
    monkeypatch.setitem(RUNS, "reader", reader)
    export_run(old_run, bundle := tmp_path / "bundle", reference=True)
    manifest = json.loads((bundle / "manifest.json").read_text())
    manifest["reader"]["format"] = 1
    (bundle / "manifest.json").write_text(json.dumps(manifest | {"format": 2}))

    options, opened, ids = InferenceOptions(device="cpu", threads=1), Bundle.open(bundle), list(range(10, 30))
    assert "whole" in check_model(str(bundle), ShippedModels(tmp_path), options)[1]
    served = last_logits(open_decoder(opened, "fp16")[0], ids)
    assert served == pytest.approx(reference_logits(opened, ids), abs=0.05)
    async with open_responder(str(bundle), ShippedModels(tmp_path), options) as responder:
        response = await responder.respond(tiny.asking("I lost my kite", "sad"))
    assert (response.text in WORDINGS["sad"], response.act, response.fallback) == (True, None, False)


def test_its_runs_resume_with_the_defaults_that_they_began_with(old_run, shrunk, corpus, reader):
    keys = shrunk("compare_cvae").model_dump(exclude={"emotion_dropout", *LATER_KEYS})
    recipe = GeneratorRecipe(**keys)
    state = train(recipe, old_run, corpus, shipped=RUNS | {"reader": reader}, resume=True)
    assert (state.step, recipe.emotion_dropout) == (recipe.steps, 0)
    assert state.recipe["emotion_dropout"] == 0.15


def test_an_owners_file_keeps_the_fingerprint_that_its_run_holds(tmp_path):
    (tmp_path / "mine.csv").write_text("message,reply,emotion\nhi,Ahoy!,proud\n")
    assert own_dialogues.fingerprint(own_dialogues.read_dialogues(tmp_path / "mine.csv")).startswith("796d933f7507df64")
