"""A tiny generator, trained and exported once for the whole test run. Only a test that asks for it imports torch."""

import pytest

from emotone.engine._model.bundle import Bundle
from emotone.export._shipped import RUNS
from emotone.train._corpora.sources import Corpora
from emotone.train._recipe import GeneratorRecipe
from tests.support import tiny


@pytest.fixture(scope="session")
def workshop(tmp_path_factory):
    return tmp_path_factory.mktemp("workshop")


@pytest.fixture(scope="session")
def corpora(workshop):
    return Corpora(tiny.write_corpus(workshop / "data" / "empatheticdialogues").parent, workshop / "downloads")


@pytest.fixture(scope="session")
def tiny_recipe(workshop):
    from tests.support import backbones

    return GeneratorRecipe(
        network="generator",
        backbone=str(backbones.write_llama(workshop / "llama")),
        adapter_modules=["q_proj", "v_proj", "o_proj", "up_proj", "down_proj"],
        dialogues=[str(tiny.write_dialogues(workshop / "dialogues.jsonl"))],
        device="cpu",
        width=16,
        epochs=4,
        batch_size=9,
        learning_rate=0.01,
        **tiny.DIAL,
    )


@pytest.fixture(scope="session")
def tiny_run(workshop, tiny_recipe, corpora):
    from emotone.train._train import train

    train(tiny_recipe, workshop / "run", corpora, shipped=RUNS)
    return workshop / "run"


@pytest.fixture(scope="session")
def tiny_bundle(workshop, tiny_run):
    from emotone.export._export import export_run

    export_run(tiny_run, workshop / "bundle", reference=True)
    return Bundle.open(workshop / "bundle")
