"""`emotone eval`, on a real bundle."""

import csv
import json
import logging
from dataclasses import replace

import pytest
import torch
from PIL import Image
from typer.testing import CliRunner

from emotone.bot._cli import evaluation
from emotone.bot._cli.program import app
from emotone.engine._errors import EmotoneError
from emotone.train._evaluation.held_out import sheet_trials
from emotone.train._evaluation.sizes import Sizes
from tests.train.evaluation.conftest import MARKUP


@pytest.fixture
def emotone_eval(home, tmp_path, monkeypatch):
    monkeypatch.setattr(evaluation, "user_cache_path", lambda name: tmp_path / "cache")
    monkeypatch.setattr(logging.root, "handlers", [])  # The command sets up logging and threads for its process.
    monkeypatch.setenv("EMOTONE_MODEL__THREADS", "1")
    threads, level = torch.get_num_threads(), logging.getLogger("emotone").level
    yield lambda *arguments: CliRunner().invoke(app, ["eval", *map(str, arguments)], catch_exceptions=False)
    torch.set_num_threads(threads)
    logging.getLogger("emotone").setLevel(level)


def test_a_report_has_every_table_its_provenance_and_a_page_where_text_stays_text(
    emotone_eval, tiny_bundle, data, tmp_path, monkeypatch
):
    sizes = replace(Sizes.of(3, quick=False), dial_messages=2, chat_turns=2, written_per_emotion=1)
    monkeypatch.setattr(Sizes, "of", lambda contexts, quick: sizes)
    result = emotone_eval(tiny_bundle.folder, "--data", data, "--out", tmp_path / "out")
    report, page = ((tmp_path / "out" / name).read_text(encoding="utf-8") for name in ("report.json", "report.html"))
    report = json.loads(report)

    assert (report["format"], report["seed"], report["sizes"]["contexts"]) == (1, 0, 3)
    assert report["model"]["generator"]["weights_sha256"] == tiny_bundle.manifest.generator.weights_sha256
    tables = "likelihood emotion_accuracy wording faults relevance steering steering_faults dial chats judge"
    assert list(report["results"]) == tables.split()
    figures = [each for table in report["results"].values() for row in table.values() for each in row.values()]
    assert all(each["low"] <= each["value"] <= each["high"] for each in figures)
    assert report["results"]["wording"]["people"]["unique"]["value"] == pytest.approx(1 / 3)
    assert sum(sum(row.values()) for row in report["confusion"].values()) == len(report["replies"]["steered"]) == 32

    assert MARKUP in report["replies"]["people"][0]["text"]
    assert "&lt;script&gt;alert(1)&lt;/script&gt; [31m &amp;amp;" in page
    assert "<script" not in page
    assert "Samples of intensity" in page
    with Image.open(tmp_path / "out" / "confusion.png") as plot:
        assert plot.size == (900, 800)
    assert "Perplexity" in result.stdout


def test_a_sheet_of_two_models_is_written_filled_and_scored(emotone_eval, tiny_bundle, tmp_path):
    out, twin = tmp_path / "out", tmp_path / "twin"
    twin.symlink_to(tiny_bundle.folder)
    emotone_eval(tiny_bundle.folder, twin, "--sheet", "--development", "--contexts", 2, "--out", out)
    with (out / "sheet.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert all(row["message"] and row["reply"] for row in rows)
    (out / "mine.csv").write_text("id,rating\n" + "".join(f"{row['id']},flat\n" for row in rows))

    printed = emotone_eval("--score", out / "mine.csv", "--out", out).stdout
    assert f"{len(rows)} replies are rated and 0 are not" in printed
    groups = json.loads((out / "scores.json").read_bytes())["groups"]
    totals = [(each["condition"], each["counts"]["flat"]) for each in groups if each["emotion"] is None]
    trials = sheet_trials("development", 2)
    sizes = {part: len(group) for part, group in trials.requests.items()} | {"long chat": len(trials.chats[0])}
    assert totals == sorted(sizes.items()) * 2


@pytest.mark.parametrize("arguments", [[], ["small", "default"], ["small", "--score", "sheet.csv"]])
def test_arguments_that_do_not_go_together_are_refused(emotone_eval, tmp_path, arguments):
    assert emotone_eval(*arguments, "--out", tmp_path / "out").exit_code == 2


def test_bad_input_is_refused_before_any_work(emotone_eval, tiny_bundle, data, tmp_path):
    model, out = tiny_bundle.folder, tmp_path / "out"
    for arguments, message in [
        ([model, "smal", "--sheet", "--out", out], "There is no model smal"),
        ([model, "--data", tmp_path, "--out", out], "holds no empatheticdialogues"),
        ([model, "--data", data, "--out", out], "has 64 test conversations, and this needs 500"),
        ([model, "--data", data, "--out", data / "test.csv" / "out"], "Could not write to"),
    ]:
        with pytest.raises(EmotoneError, match=message):
            emotone_eval(*arguments)
    assert not list(out.iterdir())
    assert not (tmp_path / "cache").exists()
