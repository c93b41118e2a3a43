"""Fetches an RSS or Atom feed, within limits, and turns its entries into plain text."""

import asyncio
import atexit
import functools
import io
import multiprocessing
from collections.abc import Mapping
from multiprocessing.pool import Pool
from typing import Any

import aiohttp
import feedparser
from lxml import etree

from emotone.engine._errors import EmotoneError

LARGEST_BYTES = 5_000_000

_SECONDS = 20
_MOST_REDIRECTS = 5
_MOST_DEPTH = 1000
_HEADINGS = {"title", "h1", "h2", "h3", "h4", "h5", "h6", "dt", "summary"}
_BLOCKS = {"p", "div", "br", "li", "tr", "dd", "blockquote", *_HEADINGS}
_CELLS = {"td", "th"}
_NOT_PROSE = {"script", "style", "nav", "footer", "pre"}


class UnreadableError(EmotoneError):
    """Why a source is skipped."""


def fetch(url: str) -> tuple[bytes, str]:
    """The body and its content type."""
    if not url.lower().startswith(("http://", "https://")):
        raise UnreadableError("a feed's address must start with http:// or https://. Give a file by its path.")
    # The client's own messages would quote the address, with any password in it.
    try:
        return asyncio.run(_download(url))
    except TimeoutError:
        raise UnreadableError(f"it did not arrive within {_SECONDS} seconds. Try again later.") from None
    except (aiohttp.RedirectClientError, aiohttp.TooManyRedirects):
        raise UnreadableError("it redirects too often, or away from http and https. Check the address.") from None
    except aiohttp.ClientResponseError as error:
        raise UnreadableError(f"the server answered {error.status}. Check the address.") from None
    except (aiohttp.ClientError, ValueError) as error:
        raise UnreadableError(f"it could not be fetched ({type(error).__name__}). Check the address.") from None


async def _download(url: str) -> tuple[bytes, str]:
    async with (
        aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(_SECONDS), headers={"User-Agent": "Emotone"}) as session,
        session.get(url, max_redirects=_MOST_REDIRECTS + 1, raise_for_status=True) as response,
    ):
        body = bytearray()
        async for chunk in response.content.iter_any():
            body += chunk
            if len(body) > LARGEST_BYTES:
                raise UnreadableError(f"it is larger than {LARGEST_BYTES // 10**6} MB. Use a shorter feed.")
        return bytes(body), response.headers.get("Content-Type", "")


def feed_text(content: bytes, content_type: str = "") -> str:
    """Parsed in another process, which can be stopped: some of feedparser's patterns take hours on a crafted feed."""
    try:
        return _parsing_process().apply_async(_parse_feed, (content, content_type)).get(_SECONDS)
    except multiprocessing.TimeoutError:
        _parsing_process().terminate()
        _parsing_process.cache_clear()
        raise UnreadableError(f"it could not be parsed within {_SECONDS} seconds. Tell its publisher.") from None


@functools.cache
def _parsing_process() -> Pool:
    pool = multiprocessing.get_context("spawn").Pool(1)
    atexit.register(pool.terminate)
    return pool


def _parse_feed(content: bytes, content_type: str) -> str:
    # A few entities can expand to gigabytes. Without its zero bytes, UTF-16 is searched too.
    if b"<!ENTITY" in content.replace(b"\0", b""):
        raise UnreadableError("it declares XML entities, which are not expanded. Use a feed without them.")
    try:
        # Given bare bytes, feedparser would first try them as a file's name. Its own passes over HTML are not needed.
        feed = feedparser.parse(
            io.BytesIO(content),
            response_headers={"content-type": content_type},
            sanitize_html=False,
            resolve_relative_uris=False,
        )
    except (ValueError, OverflowError):  # From a character reference to no character.
        raise UnreadableError("its XML is damaged. Fetch it again, or tell its publisher.") from None
    if not feed.entries and (feed.bozo or not feed.get("version")):
        raise UnreadableError("it is not an RSS or Atom feed, or is damaged. To read a web page, save it as .html.")
    return "\n\n".join(map(_entry_text, feed.entries)).removeprefix("# \n\n")


def _entry_text(entry: Mapping[str, Any]) -> str:
    """Its title becomes a Markdown heading, even an empty one, so that it is not taken for part of the last entry."""

    def plain(part: Mapping[str, str] | None) -> str:
        return (html_text(part["value"]) if "html" in part["type"] else part["value"]) if part else ""

    parts = map(plain, (entry.get("summary_detail"), *entry.get("content", [])))
    title = " ".join(plain(entry.get("title_detail")).split())
    return "\n\n".join([f"# {title}", *filter(None, dict.fromkeys(parts))])


def html_text(markup: str) -> str:
    parser = etree.HTMLParser(target=_Prose(), huge_tree=True)
    parser.feed(f"{markup} ")  # It refuses a document with nothing in it.
    return str(parser.close()).strip()


class _Prose:
    """Gathers the text as lxml parses, with no tree built."""

    def __init__(self) -> None:
        self._pieces: list[str] = []
        self._depth = self._hidden = 0

    def start(self, tag: str, attributes: object) -> None:
        self._boundary(tag, 1)

    def end(self, tag: str) -> None:
        self._boundary(tag, -1)

    def data(self, text: str) -> None:
        if not self._hidden:
            self._pieces.append(text.replace("\n", " "))

    def close(self) -> str:
        return "".join(self._pieces)

    def _boundary(self, tag: str, step: int) -> None:
        self._depth += step
        if self._depth > _MOST_DEPTH:  # The parser searches all the open elements for each stray end tag.
            raise UnreadableError(f"its HTML is nested more than {_MOST_DEPTH:,} deep. Save it as plain text.")
        if tag in _NOT_PROSE:
            self._hidden += step
        elif tag in _BLOCKS:
            self._pieces.append("\n\n# " if step > 0 and tag in _HEADINGS and not self._hidden else "\n\n")
        elif tag in _CELLS and step < 0:
            self._pieces.append(" | ")
