import gzip
import hashlib
import threading
from contextlib import suppress
from dataclasses import replace
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from typer.testing import CliRunner

from emotone.bot._cli import graph as commands
from emotone.export._shipped import open_extractor
from emotone.train._graph import conceptnet

CONCEPTNET = "IsA\tkettle\tnoisy pot\t2.0\nAtLocation\tkettle\tboat galley\t1.5\nUsedFor\tstove\tkettle\t1.0\n"


class Site(ThreadingHTTPServer):
    """Answers each path with a body, or redirects it to a string. /slow sends its headers and then nothing."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.pages, self.asked, self.closing = {}, [], threading.Event()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        page = self.server.pages.get(self.path)
        self.send_response({str: 302, bytes: 200}.get(type(page), 404))
        if isinstance(page, str):
            self.send_header("Location", page)
        self.end_headers()
        if self.path == "/slow":
            self.server.closing.wait()
        with suppress(ConnectionError):
            self.wfile.write(page if isinstance(page, bytes) else b"")

    def log_message(self, *_):
        pass


@pytest.fixture
def site():
    with Site() as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.closing.set()
        server.shutdown()


@pytest.fixture(scope="session")
def open_once():
    return cache(open_extractor)


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("EMOTONE_HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "home").mkdir()
    return tmp_path / "home"


@pytest.fixture
def graph(home, site, tmp_path, monkeypatch, open_once, finder_folder):
    """Runs `emotone graph`, with the shipped models. ConceptNet's address is a page of `site`."""
    site.pages["/train100k.txt.gz"] = packed = gzip.compress(CONCEPTNET.encode())
    source = replace(conceptnet.SOURCE, url=f"{site.url}/train100k.txt.gz", sha256=hashlib.sha256(packed).hexdigest())
    monkeypatch.setattr(conceptnet, "SOURCE", source)
    monkeypatch.setattr(commands, "user_cache_path", lambda _: tmp_path / "cache")
    monkeypatch.setattr(commands, "open_extractor", open_once)
    monkeypatch.setattr(commands, "built_finder", lambda cache: finder_folder)
    return lambda *arguments: CliRunner().invoke(commands.app, [*map(str, arguments)], catch_exceptions=False)
