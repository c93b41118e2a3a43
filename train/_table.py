"""Reads a table as people type it and spreadsheets save it: any usual separator, a title, empty rows, any case."""

import csv
import re
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from io import StringIO
from pathlib import Path
from typing import NamedTuple

from emotone.engine._errors import TrainingError

_SAVE_AGAIN = 'Save it as UTF-8 text: in a spreadsheet, as "CSV UTF-8".'

_MOST_MEGABYTES = 20
_SEPARATORS = ",;\t|"
_MOST_TITLE_LINES = 50
_MOST_HEADER_LINES = 20
_MOST_HEADER_CHARACTERS = 6000
_CONTROLS = re.compile(r"\x1b\[[0-9;]*m|[\x00-\x08\x0e-\x1b\x7f]")
_FENCED = re.compile(r"(\s*)```\w*(.*)```\s*", re.DOTALL)
"""What is copied out of a chat or a Markdown page."""


class RowError(Exception):
    def __init__(self, line: int, cause: str) -> None:
        super().__init__(cause)
        self.line = line


@contextmanager
def opened(path: Path, remedy: str, errors: str = "strict") -> Iterator[str]:
    """A user's file, as text. A RowError that is raised meanwhile gets the file's name."""
    try:
        with path.open("rb") as file:
            content = file.read(_MOST_MEGABYTES * 2**20 + 1)
        if len(content) > _MOST_MEGABYTES * 2**20:
            raise TrainingError(f"{path} is over {_MOST_MEGABYTES} MB. {remedy}")
        text = content.decode("utf-8-sig", errors)
    except OSError as error:
        raise TrainingError(f"Could not read {path}: {error.strerror}. {remedy}") from None
    except UnicodeDecodeError as error:
        line = len(error.object[: error.start + 1].splitlines())
        raise TrainingError(f"{path}, line {line}: this is not UTF-8. {_SAVE_AGAIN}") from None
    try:
        yield fenced[1] + fenced[2] if (fenced := _FENCED.fullmatch(text)) else text
    except RowError as error:
        raise TrainingError(f"{path}, line {error.line}: {error}") from None


class Row(NamedTuple):
    line: int
    cells: list[str]
    typed: str
    """As it stands in the file, with its quotes and spaces."""

    def cell(self, place: int) -> str:
        """A row may end early."""
        return self.cells[place] if place < len(self.cells) else ""


class Table:
    def __init__(self, text: str, is_header: Callable[[set[str]], bool], wanted: str) -> None:
        """Whatever is above the first row whose names pass `is_header` is a title. `wanted` describes that row."""
        self._lines = StringIO(text, newline="").readlines()
        for start in range(_MOST_TITLE_LINES):
            lines = [line[:_MOST_HEADER_CHARACTERS] for line in self._lines[start : start + _MOST_HEADER_LINES]]
            for separator in _SEPARATORS:
                reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
                cells = next(reader, [])
                self.names = [column_name(cell) for cell in cells]
                if is_header(set(self.names)):
                    self.separator, self._body = separator, start + reader.line_num
                    self.header = Row(start + 1, cells, "".join(lines[: reader.line_num]))
                    return
        raise RowError(1, f"no header names the columns {wanted}. Put one above the rows. {_SAVE_AGAIN}")

    def rows(self) -> Iterator[Row]:
        """Those below the header, but for empty ones and the header again."""
        lines, start = self._lines[self._body :], 0
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=True)
        try:
            for cells in reader:
                if tidy("".join(cells)) and not self._is_the_header(cells):
                    yield Row(self._body + start + 1, cells, "".join(lines[start : reader.line_num]))
                start = reader.line_num
        except csv.Error:
            cause = 'a quote is left open, or text follows it. Inside quotes, write " as "".'
            raise RowError(self._body + start + 1, cause) from None

    def _is_the_header(self, cells: list[str]) -> bool:
        return len(cells) == len(self.names) and list(map(column_name, cells)) == self.names


def column_name(cell: str) -> str:
    name = tidy(cell).lower()
    return "reply" if name == "replies" else name.removesuffix("s")


def tidy(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).replace("\ufeff", "").replace("\u200b", "").split())


def without_controls(text: str) -> str:
    """A terminal's colours and other control characters come along from logs and exports."""
    return _CONTROLS.sub("", text)
