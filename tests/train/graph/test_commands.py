"""`emotone graph`, with the extractor and the vectors that ship."""

import sys

import pytest

from emotone.engine._model.knowledge import WORDS_FILE, Knowledge
from emotone.export._shipped import RUNS
from emotone.train._graph import growth
from emotone.train._graph.store import open_graph
from tests.train.graph.conftest import CONCEPTNET

TEXT = "A wuggle is a small marsupial. Wuggles live on islands.\nBlorfing causes happiness.\n"
TRIPLES = {"wuggle IsA marsupial", "wuggle AtLocation island", "blorfing Causes happiness"}


def grown(home):
    with open_graph(home / "graph") as store:
        return {" ".join(finding.triple) for finding in store.grown()}


@pytest.fixture
def notes(tmp_path):
    (tmp_path / "notes.txt").write_text(TEXT)
    return tmp_path / "notes.txt"


def test_a_learnt_word_reaches_a_running_bot(graph, home, notes):
    knowledge = Knowledge(RUNS["graph"] / WORDS_FILE, home / "graph" / WORDS_FILE)
    assert not knowledge.vectors(["blorfing"]).any()
    assert "New words: blorfing, wuggle" in graph("grow", notes).stdout
    knowledge.refresh()
    blorfing, happiness, kettle = knowledge.vectors(["Blorfing", "happiness", "kettle"])
    assert blorfing @ happiness > 0.9 > blorfing @ kettle


def test_growing_twice_adds_nothing_twice(graph, home, notes):
    assert "3 new triples from 3 new sentences" in graph("grow", notes).stdout
    assert graph("grow", notes).stdout == f"{notes}: 0 new triples from 0 new sentences\n"
    assert grown(home) == TRIPLES


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + TEXT.upper().replace("\n", "\r\n"),
        "# Notes\n- A **wuggle** is a small marsupial\n- Wuggles live on\n  islands\n\nblorfing causes happiness",
        TEXT + "A zorb is not a fruit. Is a glim a bird? No snix is a fish. Le chat est un petit animal domestique.",
    ],
    ids=["windows", "markdown", "no statements"],
)
def test_the_same_facts_give_the_same_triples(text, graph, home, notes):
    notes.write_bytes(text.encode())
    graph("grow", notes)
    assert grown(home) == TRIPLES


def test_bad_sources_are_reported_and_the_rest_is_read(graph, home, site):
    item = f"<item><description>{TEXT}</description></item>"
    site.pages["/feed"] = f'<rss version="2.0"><channel>{item}</channel></rss>'.encode()
    result = graph("grow", f"{site.url}/dead", "missing.txt", f"{site.url}/feed")
    assert (result.exit_code, result.stderr.count("Skipped"), grown(home)) == (0, 2, TRIPLES)
    assert f"wuggle -> marsupial  ({site.url}/feed, 0." in graph("show", "Wuggles").stdout
    assert graph("grow", "missing.txt").exit_code == 1


def test_the_bots_own_files_are_never_opened(graph, home, tmp_path):
    (config := tmp_path / "settings.txt").write_text('[store]\nkey_file = "key.txt"')
    own = [home / name for name in ("emotone.db", "emotone.db-wal", "key.txt", "emotone-export.json")]
    for path in own:
        path.write_text(TEXT)
    (home / "link.txt").symlink_to(own[0])
    (home / "twin.txt").hardlink_to(own[0])
    opened, watched = [], {str(path) for path in home.iterdir()}
    sys.addaudithook(lambda event, details: event == "open" and str(details[0]) in watched and opened.append(details))
    result = graph("grow", home, *own, config, "--config", config)
    watched.clear()
    assert (opened, grown(home), result.exit_code) == ([], set(), 1)


def test_a_run_out_of_time_goes_on_where_it_stopped(graph, home, notes, monkeypatch):
    monkeypatch.setattr(growth, "_SENTENCES_A_STEP", 2)
    assert "Run the same command again" in graph("grow", notes, "--minutes", 0).stderr
    assert "from 1 new sentence\n" in graph("grow", notes, "--minutes", 0).stdout
    assert grown(home) == TRIPLES


def test_conceptnet_is_downloaded_once_and_shown(graph, site):
    graph("show", "kettle")
    shown = graph("show", "Kettles").stdout
    assert all(f"{edge}  (ConceptNet)" in shown for edge in ("kettle -> noisy pot", "stove -> kettle"))
    assert len(site.asked) == 1


def test_without_conceptnet_both_commands_work_until_a_copy_is_named(graph, site, notes, tmp_path):
    site.pages.clear()
    for result, expected in ((graph("grow", notes), "3 new triples"), (graph("show", "kettle"), "trained vector")):
        assert (result.exit_code, expected in result.stdout) == (0, True)
        assert ["--data" in line for line in result.stderr.splitlines()] == [True]
    assert len(site.asked) == 1
    (tmp_path / "train100k.txt").write_text(CONCEPTNET)
    graph("show", "kettle", "--data", tmp_path)
    assert "noisy pot" in graph("show", "kettle").stdout
    assert "noisy pot" in graph("show", "kettle", "--data", "nowhere").stdout


def test_an_unknown_word_says_how_to_teach_it(graph):
    result = graph("show", "wuggle")
    assert (result.exit_code, "graph grow" in result.stdout) == (1, True)


def test_a_files_name_stays_text(graph, notes):
    output = graph("grow", notes.rename("[red]\x1b[2J.txt")).stdout + graph("show", "wuggle").stdout
    assert ("\x1b" in output, output.count("[red]")) == (False, 3)
