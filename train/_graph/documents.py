"""Finds and reads what the graph grows from: text files, folders and feeds, but never the bot's own files."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from emotone.train._graph.feeds import LARGEST_BYTES, UnreadableError, feed_text, fetch, html_text

_PAGES = (".html", ".htm")
_FEEDS = (".xml", ".rss", ".atom")
_READ_IN_FOLDERS = (".txt", ".text", ".md", ".rst", *_PAGES, *_FEEDS)
_MOST_FILES = 10_000
_URL = re.compile(r"[a-z][a-z0-9+.-]+://", re.IGNORECASE)
_PASSWORD = re.compile(r"(?<=://)[^/?#]*@")
_FEED_START = re.compile(rb"(\xef\xbb\xbf)?\s*<(\?xml|rss|feed)\b")


@dataclass(frozen=True)
class Document:
    source: str
    text: str


@dataclass(frozen=True)
class Skipped:
    source: str
    reason: str


def is_address(source: str) -> bool:
    return bool(_URL.match(source))


def source_name(source: str) -> str:
    """The name under which the graph knows what the owner typed: a whole path, or an address without its password."""
    return _PASSWORD.sub("", source, count=1) if is_address(source) else os.path.abspath(os.path.expanduser(source))  # noqa: PTH100, PTH111


def read_documents(sources: Iterable[str], private: Sequence[Path]) -> Iterator[Document | Skipped]:
    """No file in `private` is opened, under whatever name or link it is reached."""
    for source in sources:
        if is_address(source):
            yield _feed(source)
        elif source and os.path.isdir(path := os.path.expanduser(source)):  # noqa: PTH111, PTH112 (these never raise)
            yield from _folder(Path(path), private)
        else:
            yield _file(Path(os.path.expanduser(source)), private)  # noqa: PTH111


def _feed(url: str) -> Document | Skipped:
    source = source_name(url)
    try:
        return Document(source, feed_text(*fetch(url)))
    except UnreadableError as error:
        return Skipped(source, str(error))


def _folder(folder: Path, private: Sequence[Path]) -> Iterator[Document | Skipped]:
    paths: list[Path] = []
    errors: list[OSError] = []
    for parent, folders, names in os.walk(folder, onerror=errors.append):
        folders[:] = [name for name in folders if not name.startswith(".")]
        paths += [Path(parent, name) for name in names if not name.startswith(".")]
        if len(paths) > _MOST_FILES:
            yield Skipped(str(folder), f"it holds more than {_MOST_FILES:,} files. Name its subfolders instead.")
            return
    yield from (Skipped(error.filename, f"{error.strerror}. Check its permissions.") for error in errors)
    if others := sorted(path.name for path in paths if path.suffix.lower() not in _READ_IN_FOLDERS):
        listed = ", ".join(others[:5]) + (f" and {len(others) - 5} more" if others[5:] else "")
        yield Skipped(f"{listed} in {folder}", f"in a folder, only {' '.join(_READ_IN_FOLDERS)} files are read.")
    if not paths and not errors:
        yield Skipped(str(folder), "it holds no files.")
    yield from (_file(path, private) for path in sorted(paths) if path.suffix.lower() in _READ_IN_FOLDERS)


def _file(path: Path, private: Sequence[Path]) -> Document | Skipped:
    source = source_name(str(path))
    try:
        return Document(source, _text(path, private))
    except UnreadableError as error:
        return Skipped(source, str(error))
    except OSError as error:
        return Skipped(source, f"{error.strerror}. Check the path, or start a feed's address with https://.")
    except UnicodeDecodeError:
        return Skipped(source, "it is not UTF-8 text. Save it again in that encoding.")


def _text(path: Path, private: Sequence[Path]) -> str:
    size, suffix = path.stat().st_size, path.suffix.lower()
    if any(own.exists() and path.samefile(own) for own in private):
        raise UnreadableError("it is the bot's own database, key or config, which the graph never reads.")
    if suffix in (".json", ".jsonl"):
        raise UnreadableError("JSON is not read, as it may be an exported chat. Give prose or a feed.")
    if not path.is_file():
        raise UnreadableError("it is not a plain file. Save the text to one.")
    if size > LARGEST_BYTES:
        raise UnreadableError(f"it is larger than {LARGEST_BYTES // 10**6} MB. Split it.")
    content = path.read_bytes()
    if suffix in _FEEDS or (suffix not in _PAGES and _FEED_START.match(content)):
        return feed_text(content)
    text = content.decode("utf-8-sig")
    if "\0" in text:
        raise UnreadableError("it holds zero bytes, so it is binary or UTF-16. Save it as UTF-8 text.")
    return html_text(text) if suffix in _PAGES else text
