import pytest

from emotone.engine._model.bundle import Bundle
from emotone.export._export import export_run
from emotone.export._shipped import RUNS
from emotone.train._corpora.sources import Corpora
from emotone.train._recipe import EpBotRecipe
from emotone.train._train import train
from tests.train.papers.epbot import tiny


@pytest.fixture(scope="package")
def studio(tmp_path_factory):
    return tmp_path_factory.mktemp("studio")


@pytest.fixture(scope="package")
def daily_corpora(studio):
    return Corpora(tiny.write_corpus(studio / "data" / "dailydialog").parent, studio / "downloads")


@pytest.fixture(scope="package")
def gpt_recipe(studio):
    return EpBotRecipe(
        network="epbot",
        backbone=str(tiny.write_gpt(studio / "gpt")),
        adapter_modules=["c_attn", "c_proj", "c_fc"],
        device="cpu",
        epochs=3,
        batch_size=4,
        learning_rate=0.02,
        validate_every=1000,
    )


@pytest.fixture(scope="package")
def gpt_run(studio, gpt_recipe, daily_corpora):
    train(gpt_recipe, studio / "run", daily_corpora, shipped=RUNS)
    return studio / "run"


@pytest.fixture(scope="package")
def gpt_bundle(studio, gpt_run):
    export_run(gpt_run, studio / "bundle")
    return Bundle.open(studio / "bundle")
