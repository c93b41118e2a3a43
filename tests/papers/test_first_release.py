"""What the first release wrote: a reader's run without the detector's keys, and a bundle of format 1."""

import json
import shutil

from emotone.bot._model import check_model, open_responder
from emotone.engine._emotions import Target
from emotone.engine._options import InferenceOptions
from emotone.engine._protocol import Request, Turn
from emotone.export._export import export_run
from emotone.export._shipped import RUNS

RECORD = "format network backbone revision backbone_sha256 weights_sha256 adapter_scale licence recipe steps minutes"
RECIPE = (
    "network backbone revision licence adapter_rank adapter_modules start_from dialogues seed device minutes epochs "
    "batch_size learning_rate validate_every patience situations written_replies tweets case_passes rated_replies "
    "warm_up_dialogues corpus_replies validation_replies width latent emotion_dropout kl_annealing free_nats "
    "bag_of_words_weight"
)


def as_first_released(record):
    recipe = {key: value for key, value in record["recipe"].items() if key in RECIPE.split()}
    return {key: record[key] for key in [*RECORD.split(), "validation"]} | {"recipe": recipe}


def old_copy(run, folder):
    shutil.copytree(run, folder)
    (folder / "run.json").write_text(json.dumps(as_first_released(json.loads((run / "run.json").read_text()))))
    return folder


async def test_its_runs_still_export_and_its_bundle_still_serves(trained, reader, lab, tmp_path, monkeypatch):
    trained("compare_cvae")
    monkeypatch.setitem(RUNS, "small", old_copy(lab / "compare_cvae", tmp_path / "generator"))
    export_run(old_copy(reader, tmp_path / "reader"), bundle := tmp_path / "bundle")

    manifest = json.loads((bundle / "manifest.json").read_text())
    assert list(manifest["heads"]) == ["emotion", "next_emotion", "news", "crisis", "abuse", "critic"]
    assert "words.safetensors" not in manifest["checksums"]
    manifest |= {"format": 1} | {network: as_first_released(manifest[network]) for network in ("generator", "reader")}
    (bundle / "manifest.json").write_text(json.dumps(manifest))

    options = InferenceOptions(device="cpu", threads=1)
    assert "whole" in check_model(str(bundle), tmp_path, options)[1]
    async with open_responder(str(bundle), tmp_path, options) as responder:
        response = await responder.respond(Request((Turn("user", "I found my kite"),), Target(("hopeful",)), seed=0))
    assert (response.kind, response.act, response.reply_emotion) == ("reply", None, "hopeful")
