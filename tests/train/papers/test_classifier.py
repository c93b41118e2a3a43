import importlib
from pathlib import Path

from emotone.export._shipped import RUNS
from emotone.train._recipe import load_recipe
from emotone.train._train import train


def test_the_classifier_learns_and_the_benchmark_scores_it_beside_a_reader(
    roberta, reader, corpus, tmp_path, capsys, monkeypatch
):
    keys = {"backbone": roberta, "device": "cpu", "epochs": 4, "batch_size": 16, "learning_rate": 0.02}
    state = train(load_recipe("classifier").model_copy(update=keys), tmp_path, corpus, shipped=RUNS)
    assert state.best["accuracy"] == 1

    monkeypatch.syspath_prepend(Path(__file__).parents[3] / "benchmarks")
    benchmark = importlib.import_module("classifier")
    test = (corpus.data / "test.csv").read_text()
    (tmp_path / "train.csv").touch()
    (tmp_path / "test.csv").write_text(test.replace(",sad,", ",angry,"))  # So half of the labels cannot be met.
    benchmark.main(tmp_path, [str(tmp_path), str(reader)])
    assert capsys.readouterr().out.count(": 50.0 (") == 2
