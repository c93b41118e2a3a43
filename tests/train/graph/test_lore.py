"""From `emotone graph` to what a running bot gives its generator."""

import asyncio
import subprocess
import sys
from dataclasses import replace

import pytest

from emotone.engine import EmotoneError, Transcript, Turn
from tests.bot.outlet import DM, GROUP, say

FAQ = """Q: When is movie night?
A: Fridays at 8pm.

A wuggle is a small marsupial. Zorbs sleep all winter. Wuggles sleep in hollow logs. Tickets for the gala cost $5.
"""
FRIDAYS = "When is movie night? Fridays at 8pm."


@pytest.fixture
def faq(tmp_path):
    (tmp_path / "texts").mkdir()
    (tmp_path / "texts" / "faq.txt").write_text(FAQ)
    return tmp_path / "texts" / "faq.txt"


@pytest.fixture
async def notes(make_desk, responder):
    """What the generator is given for a message. The bot was running before anything grew."""
    desk = await make_desk(limits={"messages_per_minute": 0})

    async def ask(message, place=GROUP):
        await say(desk, place, message)
        return responder.requests[-1].notes

    ask.desk = desk
    return ask


async def test_it_answers_from_a_source_and_names_it(notes, graph, faq):
    assert await notes("when's movie night?") == ()
    graph("grow", faq)
    assert await notes("when's movie night?") == (FRIDAYS,)
    [why] = (await say(notes.desk, GROUP, "/why")).whispered
    assert ("faq.txt" in why.text, str(faq.parent) in why.text) == (True, False)
    for message in ("I had a rough night", "what's the capital of Peru?", '"NEAR( * OR \0 heading:?'):
        assert await notes(message) == ()
    await notes("I might go to the gala")
    assert await notes("how much is it?") == ("Tickets for the gala cost $5.",)


async def test_it_answers_a_question_in_other_words(notes, graph, faq):
    graph("grow", faq)
    assert await notes("which day do we watch films together") == (FRIDAYS,)


async def test_each_of_two_questions_gets_its_answer(notes, graph, faq):
    graph("grow", faq)
    found = await notes("which day do we watch films together? and what do gala tickets cost?")
    assert found[:2] == (FRIDAYS, "Tickets for the gala cost $5.")


async def test_a_chat_that_its_caller_keeps_gets_the_lore_too(desk, responder, graph, faq):
    graph("grow", faq)
    await desk.engine.complete(DM, Transcript([Turn("user", "I might go to the gala")], "how much is it?"))
    assert responder.requests[-1].notes == ("Tickets for the gala cost $5.",)


async def test_a_neighbour_in_the_graph_decides_between_sentences(notes, graph, faq):
    graph("grow", faq)
    [found] = await notes("where do marsupials sleep?")
    assert "hollow logs" in found.partition("winter")[0]


async def test_a_servers_lore_stays_there_and_follows_its_new_id(notes, graph, faq):
    assert "New words" not in graph("grow", faq, "--server", "-50").stdout
    own, upgraded = replace(GROUP, server="-50"), replace(GROUP, server="-10050")
    assert [await notes("when is movie night?", place) for place in (own, GROUP, DM)] == [(FRIDAYS,), (), ()]
    await notes.desk.engine.move_server("test", "-50", "-10050")
    assert await notes("when is movie night?", upgraded) == (FRIDAYS,)


async def test_a_source_is_listed_refreshed_and_removed(notes, graph, faq):
    graph("grow", faq)
    graph("grow", faq, "--server", 7)
    assert [line.split(",")[0] for line in graph("sources").stdout.splitlines()] == [
        f"{faq} (everywhere): 5 sentences",
        f"{faq} (server 7): 5 sentences",
    ]
    faq.write_text(FAQ.replace("Fridays", "Mondays"))
    assert graph("refresh").stdout.count("from 1 new sentence") == 2
    assert await notes("when is movie night?") == ("When is movie night? Mondays at 8pm.",)
    with pytest.raises(EmotoneError, match="graph sources"):
        graph("remove", "text")
    assert graph("remove", "texts/", "--server", 7).stdout == f"Removed {faq} (server 7).\n"
    graph("remove", "texts/faq.txt")
    assert (await notes("when is movie night?"), graph("show", "wuggle").exit_code) == ((), 1)


def test_refreshing_a_folder_reads_its_new_files_and_forgets_its_deleted_ones(graph, faq):
    graph("grow", faq.parent, "--server", 7)
    new = faq.rename(faq.with_name("new.txt"))
    graph("refresh", faq.parent)
    assert [line.split(": ")[0] for line in graph("sources").stdout.splitlines()] == [f"{new} (server 7)"]
    assert graph("refresh", faq.parent).stdout.count(str(new)) == 1


def test_refreshing_a_folder_shows_nobody_another_servers_file(graph, faq):
    (secret := faq.with_name("secret.txt")).write_text("The door code is 1234.")
    graph("grow", faq)
    graph("grow", secret, "--server", 7)
    before = graph("sources").stdout
    graph("refresh", faq.parent)
    assert graph("sources").stdout == before


async def test_a_feed_keeps_its_old_entries_and_takes_corrections(notes, graph, site):
    for entries in ({"Gala": "In May.", "Quiz": "On Friday."}, {"Quiz": "On Sunday."}):
        items = "".join(f"<item><title>{a}</title><description>{b}</description></item>" for a, b in entries.items())
        site.pages["/secret"] = f'<rss version="2.0"><channel>{items}</channel></rss>'.encode()
        await asyncio.to_thread(graph, "grow", f"{site.url}/secret")
    assert await notes("when is the gala?") + await notes("when is the quiz?") == ("Gala: In May.", "Quiz: On Sunday.")
    assert (await notes.desk.engine.last_message(GROUP)).words.sources == ("127.0.0.1",)


async def test_a_damaged_graph_costs_only_the_lore(notes, home, caplog):
    (home / "graph").mkdir()
    (home / "graph" / "graph.db").write_text("junk" * 100)
    assert (await notes("when is movie night?"), "graph.db" in caplog.text) == ((), True)


def test_growing_needs_no_training_library():
    imports = ", ".join(f"emotone.train._graph.{name}" for name in ("growth", "new_words", "conceptnet"))
    code = f"import sys, emotone.bot._cli.graph, emotone.export._weights, {imports}; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
