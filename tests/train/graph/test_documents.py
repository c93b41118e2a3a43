import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from emotone.engine._model.knowledge import WORDS_FILE, Knowledge
from emotone.export._shipped import RUNS
from emotone.train._graph import documents, feeds
from emotone.train._graph.documents import Document, Skipped, read_documents
from emotone.train._graph.passages import passages
from emotone.train._graph.statements import statements

RSS = b"""<?xml version="1.0" encoding="ISO-8859-1"?><rss version="2.0"><channel><title>News</title><item>
<title>Caf\xe9s</title><description>&lt;p&gt;Zorbs are &lt;b&gt;fruits&lt;/b&gt;.&lt;/p&gt;
&lt;script&gt;evil()&lt;/script&gt;</description></item></channel></rss>"""
ATOM = """<feed xmlns="http://www.w3.org/2005/Atom"><entry><title>Cafés</title>
<content type="xhtml"><div xmlns="http://www.w3.org/1999/xhtml">Zorbs are fruits.</div></content></entry></feed>"""


def read(*sources, private=()):
    return list(read_documents(map(str, sources), private))


@pytest.mark.parametrize("feed", [RSS, ATOM.encode()], ids=["rss", "atom"])
def test_a_feed_is_read_from_an_address_or_a_file(feed, site, tmp_path):
    site.pages |= {"/moved": "/feed", "/feed": feed}
    (tmp_path / "feed").write_bytes(feed)
    texts = [document.text.split() for document in read(f"{site.url}/moved", tmp_path / "feed")]
    assert texts == [["#", "Cafés", "Zorbs", "are", "fruits."]] * 2


def test_a_feeds_password_is_no_part_of_its_name(site):
    site.pages["/feed"] = RSS
    found = read(*(site.url.replace("//", "//me:hunter2@") + path for path in ("/feed", "/gone")))
    assert [type(each) for each in found] == [Document, Skipped]
    assert "hunter2" not in repr(found)


@pytest.mark.parametrize(
    ("page", "reason"),
    [
        (None, "404"),
        (b"<html><body>Hello</body></html>", "not an RSS or Atom feed"),
        (b"", "not an RSS or Atom feed"),
        (b" " * (feeds.LARGEST_BYTES + 1), "larger than 5 MB"),
        (b'<!DOCTYPE rss [<!ENTITY a "a">]><rss version="2.0"></rss>', "entities"),
        ("/feed", "redirects too often"),
    ],
    ids=["missing", "page", "empty", "huge", "entities", "loop"],
)
def test_a_bad_feed_is_skipped_with_its_cause(page, reason, site):
    site.pages["/feed"] = page
    assert reason in read(f"{site.url}/feed")[0].reason


def test_a_feed_that_stalls_is_given_up(site, monkeypatch):
    monkeypatch.setattr(feeds, "_SECONDS", 0.05)
    site.pages["/slow"] = RSS
    assert "did not arrive" in read(f"{site.url}/slow")[0].reason


def test_a_feed_that_would_take_hours_to_parse_is_given_up_and_the_next_is_read(tmp_path, monkeypatch):
    (tmp_path / "slow.xml").write_bytes(RSS.replace(b"<item>", b"<item><author>%s</author>" % (b"a" * 10**6)))
    with monkeypatch.context() as patch:
        patch.setattr(feeds, "_SECONDS", 0.2)
        assert "could not be parsed within" in read(tmp_path / "slow.xml")[0].reason
    assert "Zorbs" in feeds.feed_text(RSS)


def test_an_address_never_leads_to_a_file(site, tmp_path):
    (path := tmp_path / "feed.xml").write_bytes(RSS)
    site.pages |= {"/redirect": path.as_uri(), "/names": bytes(path)}
    found = read(path.as_uri(), f"{site.url}/redirect", f"{site.url}/names")
    assert [type(each) for each in found] == [Skipped] * 3


def test_a_folder_gives_its_texts_and_names_what_it_leaves(tmp_path):
    (tmp_path / "deep").mkdir()
    files = {
        "deep/A.TXT": "\ufeffone".encode(),
        "page.html": b"<nav>Menu</nav><p>two</p>",
        "wide.txt": "three".encode("utf-16"),
        "photo.png": b"\x89PNG",
        ".hidden.txt": b"four",
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    os.mkfifo(tmp_path / "pipe.txt")
    others, text, page, pipe, wide = read(tmp_path)
    assert (text.text, page.text.strip()) == ("one", "two")
    assert ("photo.png" in others.source, "plain file" in pipe.reason, "UTF-8" in wide.reason) == (True, True, True)


def test_limits_of_size_and_number_are_refusals(tmp_path, monkeypatch):
    monkeypatch.setattr(documents, "_MOST_FILES", 1)
    (tmp_path / "big.txt").write_bytes(b"a" * (feeds.LARGEST_BYTES + 1))
    (tmp_path / "small.txt").write_text("a")
    big, folder = read(tmp_path / "big.txt", tmp_path)
    assert ("larger than" in big.reason, "more than 1 files" in folder.reason) == (True, True)


def test_new_words_and_accents_leave_a_sentence_english():
    text = "Bolo blorfing causes zibbeti. Le chat est un petit animal domestique. Cafe\u0301 is a drink."
    found = statements(text, Knowledge(RUNS["graph"] / WORDS_FILE))
    assert [words[0] for words in found] == ["bolo", "caf\xe9"]


@pytest.mark.parametrize("field", ["title", "summary", "content"])
@pytest.mark.parametrize("kind", ["", 'type="text"'])
def test_an_entry_of_plain_text_is_whole(field, kind):
    entry = f"<entry><{field} {kind}>If x&lt;y then zorbs are fruits &amp; more.</{field}></entry>"
    feed = f'<feed xmlns="http://www.w3.org/2005/Atom">{entry}</feed>'
    assert feeds.feed_text(feed.encode()).removeprefix("# ") == "If x<y then zorbs are fruits & more."


@pytest.mark.parametrize("unclosed", ["<a ", '<a x="', "<!--", "<![", "<?", "</"])
def test_a_megabyte_of_unclosed_markup_leaves_the_text_before_it(unclosed):
    """A parser that starts again at each opening would take hours."""
    assert feeds.html_text("<p>Zorbs are fruits.</p>" + unclosed * 300_000) == "Zorbs are fruits."


@pytest.mark.parametrize(
    ("markup", "words"),
    [
        ("", ""),
        ("<!-- only a comment -->", ""),
        ('<?xml version="1.0" encoding="latin1"?><meta charset="koi8-r"><p>Café&nbsp;x < y', "Café x < y"),
        ("<nav><a>Menu<nav>More</nav>Still</nav><li>one<li>t<b>w</b>o<br>three</html>four", "one two three four"),
        ("<p>many" * 3000, "many " * 3000),
    ],
    ids=range(5),
)
def test_a_page_gives_its_prose(markup, words):
    assert feeds.html_text(markup).split() == words.split()


def test_a_page_nested_past_the_limit_is_refused(tmp_path):
    (tmp_path / "deep.html").write_text("<b></i>" * 500_000)
    assert "nested more than 1,000 deep" in read(tmp_path / "deep.html")[0].reason


@pytest.mark.parametrize(
    ("text", "notes"),
    [
        (
            "# Rules\n1. No **spam**\n2. Be kind. Dr. Who\n   is fine.",
            ["Rules: No spam", "Rules: Be kind. Dr. Who is fine."],
        ),
        (
            "Q: Is it free?\r\nA: Yes. For now.\r\n\r\nWe open at nine.",
            ["Is it free? Yes. For now.", "We open at nine."],
        ),
        ("**When?**\n\nOn Fridays.\n\nWho?\nAll of us.", ["When? On Fridays.", "Who? All of us."]),
        ("Food\n----\nPip is a river otter. He eats eels.", ["Food: Pip is a river otter. He eats eels."]),
        ("# Zorbs are back\n# No quiz today", ["Zorbs are back", "No quiz today"]),
        ("the door code is blue", ["the door code is blue"]),
        ("See [the map](https://a.example/m_1).", ["See the map (https://a.example/m_1)."]),
        (feeds.html_text("<h2>Prices</h2><table><tr><td>Tea<td>$2</table>"), ["Prices: Tea | $2 |"]),
        ("\x1b[32m1. Be kind to everyone.\x1b[0m", ["Be kind to everyone."]),
    ],
)
def test_a_passage_makes_sense_alone(text, notes):
    assert [" ".join(passage).strip() for passage in passages(text)] == notes


@settings(max_examples=200, derandomize=True, deadline=None)
@given(
    st.lists(
        st.tuples(st.sampled_from(["", "# ", "- ", "\n", "A: "]), st.sampled_from([".\n", ":\n", "\n", " ", "?\n"]))
    )
)
def test_no_statement_is_lost_however_a_text_is_laid_out(layout):
    lines = [f"{start}Word{number}x{end}" for number, (start, end) in enumerate(layout)]
    kept = " ".join(" ".join(passage) for passage in passages("".join(lines)))
    assert all(f"Word{number}x" in kept for number in range(len(lines)))
