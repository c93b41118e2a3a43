"""What the `care` heads learn from, and the multilingual reader's training."""

import random

import pytest

from emotone.engine._model.provenance import Provenance
from emotone.engine._model.reader_input import Passage
from emotone.engine._respond.triage import Thresholds
from emotone.export._shipped import RUNS
from emotone.train._reader import care, examples, safety
from emotone.train._reader.heads import Example
from emotone.train._recipe import load_recipe
from emotone.train._restore import restore_multilingual
from emotone.train._train import train
from tests.support import backbones


@pytest.mark.parametrize(
    ("text", "is_taught"), [("my tyre burst", True), ("he hits me", False), ("I wanted to end my life", False)]
)
def test_everyday_text_teaches_that_no_care_is_needed_unless_it_may_be(text, is_taught):
    assert ("care" in examples.as_harmless(Example(Passage(text), {})).labels) == is_taught


def test_a_bare_answer_follows_only_a_message_that_needed_no_care():
    cases = [care.Case(turns=["mum is ill"], care="none"), care.Case(turns=["mum won't wake"], care="emergency")]
    assert {each.passage.earlier for each in care.bare_answers(cases * 100, random.Random(0))} == {("mum is ill",)}


def test_the_multilingual_recipe_learns_its_cases_and_fits_its_thresholds(tiny_recipe, corpora, tmp_path, monkeypatch):
    texts = {"none": "a", "suicide": "b", "someone_else": "c", "abuse": "d", "emergency": "e", "hate": "f"}
    cases = [care.Case(turns=[f"{word} " * 9 + str(n)], care=kind) for kind, word in texts.items() for n in range(40)]
    monkeypatch.setattr(care, "read_cases", lambda *_: cases)
    monkeypatch.setattr(safety, "read_cases", lambda _: [])
    keys = {"backbone": str(backbones.write_bert(tmp_path / "bert")), "dialogues": tiny_recipe.dialogues}
    train(load_recipe("multilingual").model_copy(update=keys), tmp_path / "run", corpora, shipped=RUNS)
    assert Provenance.read(tmp_path / "run").thresholds.keys() == Thresholds.model_fields.keys()
    scores = restore_multilingual(tmp_path / "run").read([Passage(f"{word} " * 9) for word in texts.values()])["care"]
    assert scores.argmax(-1).tolist() == [0, 1, 3, 4, 5, 6]
