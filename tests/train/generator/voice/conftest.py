import pytest

from emotone.export._shipped import RUNS
from emotone.train._corpora.sources import Corpora
from emotone.train._recipe import GeneratorRecipe, VoiceRecipe
from emotone.train._train import train
from tests.support import backbones, tiny

OWN_REPLY = "a great kite, a drum!"


@pytest.fixture(scope="package")
def desk(tmp_path_factory):
    return tmp_path_factory.mktemp("desk")


@pytest.fixture(scope="package")
def written(desk):
    return [str(tiny.write_dialogues(desk / "written.jsonl"))]


@pytest.fixture(scope="package")
def steerable_run(desk, written):
    """Stands in for `small`."""
    recipe = GeneratorRecipe(
        network="generator",
        backbone=str(backbones.write_llama(desk / "llama")),
        adapter_modules=["q_proj", "v_proj", "o_proj", "up_proj", "down_proj"],
        dialogues=written,
        device="cpu",
        width=16,
        epochs=3,
        batch_size=12,
        learning_rate=0.01,
        validate_every=1000,
        **tiny.DIAL,
    )
    train(recipe, desk / "steerable", Corpora(None, desk), shipped=RUNS)
    return desk / "steerable"


@pytest.fixture(scope="package")
def own_file(desk):
    rows = [f'{message},"{OWN_REPLY}",Pride' for message in tiny.MESSAGES[::5][:29]]
    (desk / "mine.csv").write_text("\n".join(["message,reply,emotion", *rows, f'I found a drum,"{OWN_REPLY}",proud']))
    return desk / "mine.csv"


@pytest.fixture
def voice_recipe(steerable_run, written):
    return VoiceRecipe(
        network="voice", start_from=str(steerable_run), dialogues=written, device="cpu", learning_rate=0.01
    )
