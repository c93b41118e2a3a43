import numpy as np
import pytest
import torch

from emotone.engine._memory.vectors import cosines, stacked
from emotone.engine._model.finder import as_query, open_finder
from emotone.export._shipped import RUNS
from emotone.train._corpora import questions, voice
from emotone.train._corpora.questions import Fact
from emotone.train._recipe import FinderRecipe
from emotone.train._restore import restore_finder
from emotone.train._train import train
from tests.support import backbones, tiny

PAIRS = list(zip(tiny.THINGS[:4], tiny.THINGS[4:8], strict=True))


def test_a_finder_learns_that_an_answer_is_nearer_than_a_shared_word(tmp_path, corpora, monkeypatch):
    facts = [Fact(question=asked, answer=f"my {told}", near=f"the {asked}") for asked, told in PAIRS]
    held_out = Fact(question="held out", answer="my drum", near="the kite")
    monkeypatch.setattr(questions, "read_facts", lambda kind: [*facts, held_out] if kind == "memory" else [])
    monkeypatch.setattr(voice, "is_validation", lambda text: text == held_out.question)
    recipe = FinderRecipe(
        network="finder",
        backbone=str(backbones.write_bert(tmp_path / "bert")),
        adapter_modules=["value", "output.dense", "intermediate.dense"],
        dialogues=[str(tiny.write_dialogues(tmp_path / "dialogues.jsonl"))],
        epochs=100,
        batch_size=6,
        learning_rate=0.02,
    )
    train(recipe, tmp_path / "run", corpora, shipped={})
    with torch.no_grad():
        for fact in facts:
            asked, answer, near = restore_finder(tmp_path / "run").encode(
                [as_query(fact.question), fact.answer, fact.near]
            )
            assert asked @ answer > asked @ near


def test_the_shipped_finder_answers_alike_in_onnx_and_in_bytes(finder_folder):
    question, passages = "what is my job?", ["I teach the oboe", "so tired", "the rain kept on, " * 40, "\ud800", ""]
    with torch.no_grad():
        asked, *told = restore_finder(RUNS["finder"]).encode([as_query(question), *passages]).numpy()
    finder = open_finder(finder_folder)
    vectors, query = finder.passages(passages), finder.query(question)
    assert cosines(stacked(finder.version, vectors), query) == pytest.approx(np.array(told) @ asked, abs=0.02)
    assert not stacked(b"else", vectors).any(), "another finder's vectors are not compared"
