"""A table of messages and replies, as spreadsheets save it."""

import csv
import difflib
import unicodedata
from collections.abc import Iterator, Sequence
from io import StringIO
from itertools import islice

from emotone.engine._errors import EmotionError
from emotone.train._corpora.voice import Chat, Exchange

_SEPARATORS = ",;\t|"
_MOST_TITLE_LINES = 50
_MOST_CHARACTERS = 6000
_NAMES = {
    "message": ("message", "prompt", "input", "question", "user"),
    "reply": ("reply", "response", "answer", "output", "assistant", "bot"),
    "emotion": ("emotion", "feeling", "label"),
}
"""For each column, the names that it may have. Where a file has several, the first of these wins."""
_NO_EMOTION = ("", "-", "?", "na", "n/a", "#n/a", "nan", "null", "none")


class RowError(Exception):
    def __init__(self, line: int, cause: str) -> None:
        super().__init__(cause)
        self.line = line


def exchange_of(line: int, message: str, reply: str, emotion: str | None) -> Exchange:
    texts = {"message": _tidy(message), "reply": _tidy(reply)}
    for name, text in texts.items():
        if not text:
            raise RowError(line, f"the {name} is empty. Fill it in, or delete the row.")
        if len(text) > _MOST_CHARACTERS:
            raise RowError(line, f"the {name} is over {_MOST_CHARACTERS} characters. Shorten it.")
    emotion = _tidy(emotion or "")
    try:
        return Exchange.of(texts["message"], texts["reply"], None if emotion.lower() in _NO_EMOTION else emotion)
    except EmotionError as error:
        raise RowError(line, f"its emotion is {emotion[:40]!r}. {error}") from None


def read_table(text: str) -> Iterator[Chat]:
    if not text.strip():
        return
    lines = StringIO(text, newline="")
    header_line, separator, header = _find_header(lines)
    columns, names = _columns(header_line, header), [_name(cell) for cell in header]
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    while True:
        line = header_line + rows.line_num + 1
        try:
            if (row := next(rows, None)) is None:
                return
        except csv.Error:
            raise RowError(line, 'a quote is left open, or text follows it. Inside quotes, write " as "".') from None
        if not "".join(row).strip() or [_name(cell) for cell in row] == names:
            continue
        if "".join(row[len(header) :]).strip():
            raise RowError(line, f"it has more cells than the header. Put quotes round text that holds {separator!r}.")
        cells = {column: row[place] for column, place in columns.items() if place < len(row)}
        yield Chat(
            exchanges=[exchange_of(line, cells.get("message", ""), cells.get("reply", ""), cells.get("emotion"))]
        )


def _find_header(lines: Iterator[str]) -> tuple[int, str, list[str]]:
    """Its line, its separator and its cells. Whatever is above it is a title."""
    for number, line in enumerate(islice(lines, _MOST_TITLE_LINES), 1):
        for separator in _SEPARATORS:
            cells = next(csv.reader([line[:_MOST_CHARACTERS]], delimiter=separator, skipinitialspace=True), [])
            if all({_name(cell) for cell in cells} & set(_NAMES[column]) for column in ("message", "reply")):
                return number, separator, cells
    raise RowError(1, "no header names the columns message and reply. Start the file with: message,reply,emotion")


def _columns(line: int, header: Sequence[str]) -> dict[str, int]:
    names, columns = [_name(cell) for cell in header], {}
    for column, choices in _NAMES.items():
        if name := next((choice for choice in choices if choice in names), None):
            if names.count(name) > 1:
                raise RowError(line, f"two columns are named {name}. Rename the one that is not to be learnt.")
            columns[column] = names.index(name)
    # Or the labels would be ignored without a word.
    near = [name for name in names if "emotion" in name] or difflib.get_close_matches("emotion", names, cutoff=0.8)
    if near and "emotion" not in columns:
        raise RowError(
            line, f"a column is named {near[0][:40]!r}. Name it emotion if it is the reply's, else delete it."
        )
    return columns


def _name(cell: str) -> str:
    name = _tidy(cell).lower()
    return "reply" if name == "replies" else name.removesuffix("s")


def _tidy(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).replace("\ufeff", "").replace("\u200b", "").split())
