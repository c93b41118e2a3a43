"""DailyDialog, and the detector that learns from it."""

import os
import shutil

import numpy as np
import pytest
import torch

from emotone.engine._errors import ModelError, TrainingError
from emotone.engine._model.knowledge import WORDS_FILE, Knowledge, WordVectors
from emotone.engine._model.provenance import checksum
from emotone.engine._model.reader import Reader
from emotone.engine._model.reader_input import Passage
from emotone.export._export import export_run
from emotone.export._shipped import RUNS, WORDS
from emotone.train._corpora import daily
from emotone.train._corpora.daily import Utterance
from emotone.train._corpora.sources import Corpora
from emotone.train._recipe import DetectorRecipe
from emotone.train._restore import restore_reader
from emotone.train._train import train
from tests.support.backbones import write_bert


@pytest.fixture(scope="module")
def detector_run(studio, daily_corpora):
    recipe = DetectorRecipe(
        network="detector",
        backbone=str(write_bert(studio / "bert")),
        adapter_modules=["query"],
        device="cpu",
        epochs=2,
        learning_rate=0.05,
        validate_every=1000,
    )
    state = train(recipe, studio / "detector", daily_corpora, shipped=RUNS)
    assert min(state.best["daily.daily_emotion"], state.best["daily.act"]) > 0.95
    return studio / "detector"


def test_the_corpus_reads_as_people_type(daily_corpora):
    dialogues = daily.read_dialogues(daily_corpora, "test")
    assert (
        Utterance("I lost a bike", "neutral", "inform"),
        Utterance("Oh no, I'm sad.", "sadness", "inform"),
        Utterance("Why?", "neutral", "question"),
    ) in dialogues


def test_a_corpus_that_is_missing_or_out_of_step_is_named(daily_corpora, tmp_path):
    with pytest.raises(TrainingError, match="needs DailyDialog"):
        daily.read_dialogues(Corpora(None, tmp_path), "train")
    shutil.copytree(daily_corpora.data, tmp_path, dirs_exist_ok=True)
    (tmp_path / "dailydialog" / "train" / "dialogues_act_train.txt").write_text("1 1 2\n")
    with pytest.raises(TrainingError, match="do not match"):
        daily.read_dialogues(Corpora(tmp_path, tmp_path), "train")


def test_one_shared_pair_of_turns_is_a_leak_however_it_is_punctuated():
    def dialogue(*texts):
        return tuple(Utterance(text, "neutral", "inform") for text in texts)

    leaked, clean = dialogue("Well.", "HI there", "Hello!"), dialogue("Hi there.", "Go away.")
    assert daily.without_leaks([leaked, clean], [dialogue("Hi, there!", "hello")]) == [clean]


def test_earlier_turns_carry_predicted_labels_and_the_newest_carries_none(detector_run):
    detector = restore_reader(detector_run, WORDS)

    def predict(earlier_turns):
        assert not earlier_turns["turn_labels"].any()
        is_news = earlier_turns["attention_mask"].sum(-1) == earlier_turns["attention_mask"].shape[1]  # The longer.
        return {"daily_emotion": np.eye(7)[np.where(is_news, 4, 0)], "act": np.eye(4)[np.where(is_news, 0, 1)]}

    inputs = detector.format.inputs([Passage("I lost a kite", ("That is great news!", "Why?"))], predict)
    labels, is_earlier = inputs["turn_labels"][0], inputs["token_type_ids"][0] == 1
    assert not labels[~is_earlier].any()
    happy_and_informing, neutral_and_asking, separator = (5, 1), (1, 2), (0, 0)
    assert list(dict.fromkeys(map(tuple, labels[is_earlier]))) == [happy_and_informing, neutral_and_asking, separator]

    def act_logits(arrays):
        return detector(**{name: torch.from_numpy(array) for name, array in arrays.items()})["act"]

    assert not torch.allclose(act_logits(inputs), act_logits(inputs | {"turn_labels": 0 * inputs["turn_labels"]}))


def test_a_detector_alone_is_not_exported(detector_run, tmp_path):
    with pytest.raises(ModelError, match="no part of a bundle"):
        export_run(detector_run, tmp_path / "bundle")


def test_a_running_reader_picks_up_a_grown_word(gpt_bundle, tmp_path):
    reader, passages = Reader(gpt_bundle, tmp_path), [Passage("such a blorfish day")]
    before = reader.read(passages)
    WordVectors({"blorfish": Knowledge(WORDS).vector("funeral")}, checksum(WORDS)).write(tmp_path / WORDS_FILE)
    assert reader.read(passages) != before
    assert "blorfish" in reader.knowledge.rarest(passages[0].text, 1)


@pytest.mark.parametrize("extends", ["other embeddings", None])
def test_grown_words_that_cannot_be_used_are_reported_and_left_out(tmp_path, caplog, extends):
    grown = tmp_path / WORDS_FILE
    WordVectors({"blorfish": np.ones(64, np.float16)}, extends or checksum(WORDS)).write(grown)
    if not extends:
        os.truncate(grown, 20)
    knowledge = Knowledge(WORDS, grown)
    assert knowledge.vectors(["blorfish", "Dogs"]).any(axis=1).tolist() == [False, True]
    assert str(grown) in caplog.text
