import random

import numpy as np
import pytest

from emotone.engine._errors import TrainingError
from emotone.engine._model.knowledge import WORDS_FILE, WordVectors
from emotone.export._shipped import RUNS
from emotone.train._corpora.sources import Corpora
from emotone.train._graph import conceptnet, semeval
from emotone.train._graph.conceptnet import Triple
from emotone.train._graph.distant import DistantSupervision
from emotone.train._graph.extractor import Extractor
from emotone.train._graph.mentions import Mention, sentences
from emotone.train._graph.patterns import links
from emotone.train._graph.relations import LABELS, NO_RELATION, Label, official_f1
from emotone.train._recipe import ExtractorRecipe, GraphRecipe
from emotone.train._train import train
from tests.support import backbones, tiny

TOYS, TOOLS = tiny.THINGS[:6], tiny.THINGS[6:]
WAYS = {"found": "Cause-Effect(e1,e2)", "lost": "Cause-Effect(e2,e1)", "sold": "Other"}


@pytest.fixture(scope="module")
def backbone(tmp_path_factory):
    return str(backbones.write_bert(tmp_path_factory.mktemp("bert")))


@pytest.fixture(scope="module")
def corpora(tmp_path_factory):
    """In the official layouts."""
    data = tmp_path_factory.mktemp("data")
    tiny.write_corpus(data / "empatheticdialogues")
    facts = [
        f"{relation}\t{thing}\t{tail}"
        for things, kind, place in ((TOYS, "toy", "play room"), (TOOLS, "tool", "shed"))
        for thing in things
        for relation, tail in (("IsA", kind), ("AtLocation", place))
    ]
    false = [f"IsA\t{thing}\ttool" for thing in TOYS] + [f"AtLocation\t{thing}\ttool" for thing in TOOLS]
    marked = [
        f'1\t"The <e1>{first}</e1> {verb} my <e2>{second}</e2>."\r\n{label}\r\nComment: of <e1>\r\n\r\n'
        for first in TOYS
        for second in TOOLS
        for verb, label in WAYS.items()
    ]
    files = {
        "conceptnet/train100k.txt": "".join(f"{fact}\t1.5\n" for fact in facts),
        "conceptnet/valid.txt": "\n".join([f"{fact}\t1" for fact in facts[::2]] + [f"{lie}\t0" for lie in false]),
        "semeval2010_task8/TRAIN_FILE.TXT": "".join(marked),
        "dailydialog/train/dialogues_train.txt": "My kite is a toy . __eou__",
        "dailydialog/train/dialogues_emotion_train.txt": "0",
        "dailydialog/train/dialogues_act_train.txt": "1",
    }
    for name, text in files.items():
        (data / name).parent.mkdir(parents=True, exist_ok=True)
        (data / name).write_bytes(text.encode())
    return Corpora(data, data)


def test_embeddings_learn_the_graph_and_resume_to_the_same_file(backbone, corpora, tmp_path):
    recipe = GraphRecipe(network="graph", backbone=backbone, width=8, epochs=60, batch_size=24, learning_rate=0.05)
    assert train(recipe, tmp_path, corpora, shipped={}).best["accuracy"] == 1
    words = WordVectors.read(tmp_path / WORDS_FILE).rows
    assert set(words) == {*tiny.THINGS, "toy", "tool", "play", "room", "shed"}
    assert np.linalg.norm([*words.values()], axis=1) == pytest.approx(1, abs=0.01)
    train(recipe, tmp_path, corpora, shipped={}, resume=True)
    assert np.array_equal([*WordVectors.read(tmp_path / WORDS_FILE).rows.values()], [*words.values()])


def test_an_extractor_learns_relations_and_their_direction(backbone, corpora, tmp_path):
    recipe = ExtractorRecipe(
        network="extractor",
        backbone=backbone,
        adapter_modules=["value"],
        distant_sentences=20,
        epochs=5,
        learning_rate=0.02,
    )
    train(recipe, tmp_path, corpora, shipped={})
    mentions = [Mention.at(["the", "kite", verb, "my", "drum", "."], 1, 4) for verb in WAYS]
    answers = [LABELS[row] for row in Extractor.restore(tmp_path).probabilities(mentions).argmax(-1)]
    assert answers == [Label("Causes"), Label("Causes", backwards=True), NO_RELATION]


def test_the_shipped_extractor_answers_alike_in_onnx(open_once):
    [words] = sentences("In winter, heavy rain on the hills often causes a sudden flood in town.")
    mentions = [Mention.at(words, *pair) for pair in ((4, 12), (1, 4), (7, 14), (12, 14))]
    expected = Extractor.restore(RUNS["extractor"]).probabilities(mentions).numpy()
    assert open_once().probabilities(mentions) == pytest.approx(expected, abs=1e-4)


def test_the_graph_labels_only_sentences_that_state_its_triple():
    text = "Kites are fine toys. We sell toys such as kites. The kite hit my toy. The lamp hit my boat."
    distant = DistantSupervision([Triple("kite", "IsA", "toy")], [sentences(text)])
    assert {label: [mention.between for mention in found] for label, found in distant.stated.items()} == {
        Label("IsA"): [("are", "fine")],
        Label("IsA", backwards=True): [("such", "as")],
    }
    drawn = distant.draw(200, random.Random(0))
    unrelated = {(*mention.first, *mention.second) for mention, label in drawn if label == NO_RELATION}
    assert (len(drawn), ("lamp", "boat") in unrelated, ("kite", "toy") in unrelated) == (200, True, False)


def test_every_pattern_teaches_a_label_that_exists():
    assert {label for label, _ in links()} <= set(LABELS)


def test_the_official_score_counts_direction_and_leaves_out_other():
    causes, caused = Label("Causes"), Label("Causes", backwards=True)
    truths, answers = [causes, causes, NO_RELATION, NO_RELATION], [causes, caused, causes, Label("IsA")]
    precision, recall = 1 / 3, 1 / 2
    assert official_f1(truths, answers) == pytest.approx(2 * precision * recall / (precision + recall) / 9)


def test_a_corpus_in_another_format_is_refused(tmp_path):
    (tmp_path / "train100k.txt").write_text("IsA\tkite\ttoy\t1\n\nIsA,kite,toy,1\n")
    (tmp_path / "TRAIN_FILE.TXT").write_text('1\t"A <e1>kite</e1> is a <e2>toy</e2>."\nKind-Of(e1,e2)\n')
    with pytest.raises(TrainingError, match="line 3"):
        conceptnet.read_triples(Corpora(tmp_path, tmp_path))
    with pytest.raises(TrainingError, match="as it is published"):
        semeval.read_sentences(Corpora(tmp_path, tmp_path), "train")
