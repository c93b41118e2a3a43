"""Fetches an RSS or Atom feed, within limits, and turns its entries into plain text."""

import asyncio
import io
from html.parser import HTMLParser

import aiohttp
import feedparser

from emotone.engine._errors import EmotoneError

LARGEST_BYTES = 5_000_000

_SECONDS = 20
_MOST_REDIRECTS = 5
_BLOCKS = {"p", "div", "br", "li", "td", "th", "dt", "dd", "blockquote", "title", "h1", "h2", "h3", "h4", "h5", "h6"}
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
    # A few entities can expand to gigabytes. Without its zero bytes, UTF-16 is searched too.
    if b"<!ENTITY" in content.replace(b"\0", b""):
        raise UnreadableError("it declares XML entities, which are not expanded. Use a feed without them.")
    try:
        # Given bare bytes, feedparser would first try them as a file's name.
        feed = feedparser.parse(io.BytesIO(content), response_headers={"content-type": content_type})
    except (ValueError, OverflowError):  # From a character reference to no character.
        raise UnreadableError("its XML is damaged. Fetch it again, or tell its publisher.") from None
    if not feed.entries and (feed.bozo or not feed.get("version")):
        raise UnreadableError("it is not an RSS or Atom feed, or is damaged. To read a web page, save it as .html.")
    parts = []
    for entry in feed.entries:
        parts += [entry.get("title", ""), entry.get("summary", ""), *(part.value for part in entry.get("content", []))]
    return "\n\n".join(map(html_text, dict.fromkeys(parts)))


def html_text(markup: str) -> str:
    parser = _Prose()
    try:
        parser.feed(markup)
        parser.close()
    except AssertionError:  # How html.parser refuses a malformed declaration.
        raise UnreadableError("its HTML is damaged. Save it as plain text.") from None
    return "".join(parser.pieces)


class _Prose(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.pieces: list[str] = []
        self._hidden = 0

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self._boundary(tag, 1)

    def handle_endtag(self, tag: str) -> None:
        self._boundary(tag, -1)

    def handle_data(self, data: str) -> None:
        if not self._hidden:
            self.pieces.append(data.replace("\n", " "))

    def _boundary(self, tag: str, depth: int) -> None:
        if tag in _NOT_PROSE:
            self._hidden = max(0, self._hidden + depth)
        elif tag in _BLOCKS:
            self.pieces.append("\n\n")
