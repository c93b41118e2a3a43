"""An owner's messages and replies as rows: which column is which, and whether a row's text stayed in its cells."""

import difflib
import unicodedata
from collections.abc import Iterator, Mapping, Sequence

from emotone.engine._errors import EmotionError
from emotone.train._corpora.voice import Chat, Exchange
from emotone.train._table import Row, RowError, Table, tidy, without_controls

_MOST_CHARACTERS = 6000
_OTHER_NAMES = {
    "message": {"prompt", "input", "question", "user", "instruction", "text", "query", "context", "content"},
    "reply": {"response", "answer", "output", "assistant", "bot", "completion"},
    "emotion": {"feeling", "label"},
}
_SPEAKERS = {"user", "assistant", "bot"}
"""A column of such a name may hold what was said, or only who said it."""
_BOOKKEEPING = {"", "id", "#", "no", "index", "date", "time", "timestamp", "note", "source", "topic", "category", "tag"}
_NO_EMOTION = ("", "-", "?", "na", "n/a", "#n/a", "nan", "null", "none")


def exchange_of(line: int, message: str, reply: str, emotion: str | None) -> Exchange:
    texts = {"message": tidy(without_controls(message)), "reply": tidy(without_controls(reply))}
    for name, text in texts.items():
        if not text:
            raise RowError(line, f"the {name} is empty. Fill it in, or delete the row.")
        if len(text) > _MOST_CHARACTERS:
            raise RowError(line, f"the {name} is over {_MOST_CHARACTERS} characters. Shorten it.")
    emotion = tidy(unicodedata.normalize("NFKC", emotion or "")).removesuffix(".")
    try:
        return Exchange.of(texts["message"], texts["reply"], None if emotion.lower() in _NO_EMOTION else emotion)
    except EmotionError as error:
        raise RowError(line, f"its emotion is {emotion[:40]!r}. {error}") from None


def read_table(text: str) -> Iterator[Chat]:
    if not text.strip():
        return
    table = Table(text, names_an_exchange, "message and reply")
    columns = find_columns(table.header.line, table.names)
    for row in table.rows():
        _check_for_spills(table, columns, row)
        cells = {column: row.cell(place) for column, place in columns.items()}
        yield Chat(exchanges=[exchange_of(row.line, cells["message"], cells["reply"], cells.get("emotion"))])


def names_an_exchange(names: set[str]) -> bool:
    return all(names & {column, *_OTHER_NAMES[column]} for column in ("message", "reply"))


def find_columns(line: int, names: Sequence[str]) -> dict[str, int]:
    """The places of `message`, `reply` and, if there is one, `emotion` among a header's names or an object's keys."""
    places = {column: find_column(line, names, column) for column in _OTHER_NAMES}
    columns = {column: place for column, place in places.items() if place is not None}
    speakers = [column for column, place in columns.items() if names[place] in _SPEAKERS]
    unused = [name for place, name in enumerate(names) if place not in columns.values() and name not in _BOOKKEEPING]
    if len(speakers) == 1 and unused:  # As in `user,said,reply`. With `user,bot`, both are plainly what was said.
        raise _ambiguous(line, speakers[0], names[columns[speakers[0]]], unused[0])
    return columns


def find_column(line: int, names: Sequence[str], column: str) -> int | None:
    """Its own name wins. Of two other names for it, neither does."""
    found = [name for name in names if name == column] or [name for name in names if name in _OTHER_NAMES[column]]
    if len(found) > 1 and found[0] == found[1]:
        raise RowError(line, f"two columns are named {found[0]}. Rename the one that is not to be learnt.")
    if len(found) > 1:
        raise _ambiguous(line, column, *found[:2])
    if column == "emotion" and not found:  # Or the labels would be ignored without a word.
        near = [name for name in names if "emotion" in name or "feeling" in name]
        if near := near or difflib.get_close_matches("emotion", names, cutoff=0.8):
            remedy = "Name it emotion if it is the reply's, else delete it."
            raise RowError(line, f"a column is named {near[0][:40]!r}. {remedy}")
    return names.index(found[0]) if found else None


def _ambiguous(line: int, column: str, one: str, other: str) -> RowError:
    remedy = f"Rename the right one to {column}; if it takes both, join them under that name."
    return RowError(line, f"the {column} could be {one!r} or {other[:40]!r}. {remedy}")


def _check_for_spills(table: Table, columns: Mapping[str, int], row: Row) -> None:
    """Text that holds the separator, typed without quotes, pushes its end into the columns on its right."""
    quote = f"Put quotes round text that holds {table.separator!r}"
    if tidy("".join(row.cells[len(table.names) :])):
        raise RowError(row.line, f"it has more cells than the header. {quote}.")
    texts = (columns["message"], columns["reply"])
    label = columns.get("emotion", -1)
    if label > max(texts) and tidy(row.cell(label)):  # A spill would have reached it, and it is checked.
        return
    ignored = [at for at, cell in enumerate(row.cells) if at > min(texts) and at not in columns.values() and tidy(cell)]
    if unnamed := [at for at in ignored if not table.names[at]]:
        raise RowError(row.line, f"column {unnamed[0] + 1} holds text but has no name. {quote}, or name that column.")
    # Prose has a space after its commas. The separators of this file, going by its header, have none.
    spaced = f"{table.separator} "
    for at in texts:
        pair = f"{row.cell(at)}{spaced}{row.cell(at + 1)}"
        if ignored and ignored[-1] > at and row.cell(at + 1) and pair in row.typed and spaced not in table.header.typed:
            raise RowError(row.line, f"{pair[-60:]!r} may be one cell or two. {quote}, or remove the space after it.")
