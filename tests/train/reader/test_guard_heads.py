import pytest
import torch
from safetensors.torch import load_file
from torch.nn import functional

from emotone.engine._model.provenance import WEIGHTS_FILE
from emotone.export._shipped import RUNS
from emotone.train._reader.guard_heads import nudge
from emotone.train._recipe import ReaderRecipe
from emotone.train._train import train
from tests.support import backbones


def test_a_nudged_head_drops_its_false_alarms_and_keeps_its_true_ones():
    noise = torch.randn(2, 2000, 2, generator=torch.Generator().manual_seed(0)) / 10
    safe, unsafe = noise[0] + torch.tensor([1.0, 0.0]), noise[1] + torch.tensor([1.0, 1.0])
    head = torch.tensor([[0.0, 0.0], [1.0, 0.0]]), torch.zeros(2)

    def alarms(features, head):
        return functional.linear(features, *head).argmax(1).float().mean()

    nudged = nudge(*head, safe, unsafe)
    assert (alarms(safe, head), alarms(unsafe, head)) == (1, 1)
    assert alarms(safe, nudged) < 0.01
    assert alarms(unsafe, nudged) == 1


@pytest.fixture
def plain(tiny_recipe, tmp_path):
    return ReaderRecipe(
        network="reader",
        backbone=str(backbones.write_bert(tmp_path / "bert")),
        adapter_modules=["query"],
        dialogues=tiny_recipe.dialogues,
        tweets=0,
        written_replies=0,
        case_passes=0,
        epochs=1,
    )


@pytest.fixture
def weights(corpora, tmp_path):
    def weights(recipe, name):
        train(recipe, tmp_path / name, corpora, shipped=RUNS, resume=True)
        return load_file(tmp_path / name / WEIGHTS_FILE)

    return weights


def test_a_refit_moves_only_the_guard_heads_and_only_once(plain, weights):
    def moved(before, after):
        return {name.rpartition(".")[0] for name in before if not torch.equal(before[name], after[name])}

    refitting = plain.model_copy(update={"guard_turns": 50})
    refitted = weights(refitting, "refitted")
    assert moved(weights(plain, "plain"), refitted) == {"heads.crisis", "heads.abuse"}
    assert not moved(refitted, weights(refitting, "refitted"))
