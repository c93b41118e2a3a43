import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from emotone.engine._errors import StoreError
from emotone.engine._model.knowledge import WORDS_FILE, Knowledge, WordVectors
from emotone.engine._model.provenance import checksum
from emotone.train._graph.conceptnet import Triple
from emotone.train._graph.new_words import base_form, place_words, publish_words
from emotone.train._graph.passages import Passage
from emotone.train._graph.store import GRAPH_FILE, Finding, open_graph

FORMAT_1 = """
CREATE TABLE conceptnet (head TEXT, relation TEXT, tail TEXT, weight REAL, PRIMARY KEY (head, relation, tail));
CREATE TABLE grown (head TEXT, relation TEXT, tail TEXT, source TEXT, confidence REAL);
CREATE TABLE sentences (digest BLOB PRIMARY KEY);
CREATE TABLE downloads (day TEXT PRIMARY KEY);
INSERT INTO conceptnet VALUES ('fig', 'IsA', 'fruit', 1);
INSERT INTO grown VALUES ('zorb', 'IsA', 'fruit', 'a.txt', 0.9), ('zorb', 'IsA', 'fruit', 'https://b/feed', 0.9);
INSERT INTO sentences VALUES (x'00');
INSERT INTO downloads VALUES (date());
PRAGMA user_version = 1;
"""


def finding(head, relation, tail, source="notes"):
    return Finding(Triple(head, relation, tail), source, 0.9)


def add(store, *findings):
    [passage] = store.unread(store.keep(findings[0].source, "", [Passage("", "A sentence.")]), b"v1")
    return store.add({passage: findings}, {passage: b"v1 and a vector"})


@pytest.fixture(scope="module")
def trained_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("trained") / WORDS_FILE
    WordVectors(dict(zip(["fruit", "island"], np.eye(2, dtype=np.float16), strict=True))).write(path)
    return path


def test_a_triple_is_new_once_and_keeps_every_source(tmp_path):
    first, second = finding("zorb", "IsA", "fruit"), finding("zorb", "IsA", "fruit", "other")
    with open_graph(tmp_path) as store:
        store.import_conceptnet({Triple("fig", "IsA", "fruit"): 1})
        assert add(store, first, first, finding("fig", "IsA", "fruit")) + add(store, second) == [first]
        assert store.grown("zorb") == [first, second]
        assert store.grown("zor") == []


def test_another_finder_reads_a_source_again(tmp_path):
    with open_graph(tmp_path) as store:
        add(store, finding("zorb", "IsA", "fruit"))
        source = store.keep("notes", "", [Passage("", "A sentence.")])
        assert [len(store.unread(source, version)) for version in (b"v1", b"v2")] == [0, 1]


def test_runs_at_once_lose_no_word(tmp_path, trained_file):
    def grow(word):
        with open_graph(tmp_path) as store:
            add(store, finding(word, "IsA", "fruit", word))
            publish_words(store, trained_file, tmp_path)

    words = [f"zorb{letter}" for letter in "abcefghi"]
    with ThreadPoolExecutor(len(words)) as pool:
        list(pool.map(grow, words))
    assert Knowledge(trained_file, tmp_path / WORDS_FILE).vectors(words).tolist() == [[1, 0]] * len(words)


def test_a_graph_of_format_1_opens_whole(tmp_path):
    with closing(sqlite3.connect(tmp_path / GRAPH_FILE)) as connection:
        connection.executescript(FORMAT_1)
    with open_graph(tmp_path) as store:
        assert store.grown() == [finding("zorb", "IsA", "fruit", source) for source in ("a.txt", "https://b/feed")]
        assert (store.conceptnet("fig"), store.claim_todays_download()) == ([("fig", "IsA", "fruit")], False)
        assert store.sources()[0] == ("a.txt", "", None, 0, 1)
        store.keep("https://b/feed", "", [Passage("", "Other news.")], is_feed=True)
        store.remove(store.sources()[0])
        assert store.grown() == [finding("zorb", "IsA", "fruit", "https://b/feed")]


def test_a_newer_or_damaged_store_is_refused_and_left_alone(tmp_path):
    with closing(sqlite3.connect(tmp_path / GRAPH_FILE)) as connection:
        connection.execute("PRAGMA user_version = 4")
    with pytest.raises(StoreError, match="newer Emotone"), open_graph(tmp_path):
        pass
    (tmp_path / GRAPH_FILE).write_text("junk" * 100)
    with pytest.raises(StoreError, match="move it away"), open_graph(tmp_path):
        pass
    assert (tmp_path / GRAPH_FILE).read_text() == "junk" * 100


def test_a_word_lies_among_its_neighbours_and_nearest_to_what_it_is(trained_file):
    triples = ["zorb IsA fruit", "zorb AtLocation island", "glim IsA zorb", "snix IsA wug"]
    placed = place_words([finding(*triple.split()) for triple in triples], Knowledge(trained_file))
    assert set(placed) == {"zorb", "glim"}
    assert placed["zorb"] == pytest.approx(np.array([3, 1]) / 10**0.5, abs=1e-3)
    assert placed["glim"] == pytest.approx(placed["zorb"], abs=1e-3)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.from_regex(r"[a-z]{1,6}(s|es|ies|ches|xes|ss|us|ing|)", fullmatch=True))
def test_the_bot_finds_a_learnt_word_as_it_was_written(trained_file, word):
    grown = trained_file.with_name("grown.safetensors")
    stored = base_form(word, Knowledge(trained_file))
    WordVectors({stored: np.ones(2, np.float16)}, checksum(trained_file)).write(grown)
    assert Knowledge(trained_file, grown).entry(word) == stored
