"""Reads a filled sheet as spreadsheets save it: any usual separator, order of rows and columns, or letter case."""

import csv
import re
from collections.abc import Container, Iterator
from io import StringIO
from pathlib import Path

from emotone.engine._errors import TrainingError

RATINGS = ("good", "flat", "bad", "hurtful")

_MOST_MEGABYTES = 20
_SEPARATORS = ",;\t|"
_AN_ID = re.compile(r"r[0-9a-f]{4}-\d+")
_SAVE_AGAIN = 'Save it from the spreadsheet as "CSV UTF-8", with its header row.'


def read_ratings(path: Path, known: Container[str]) -> dict[str, str]:
    """The rating of each id that has one."""
    ratings: dict[str, str] = {}
    for line, name, rating in _rows(path):
        where = f"{path}, line {line},"
        if not rating or (name, rating) == ("id", "rating"):
            continue
        if name not in known:
            if rating not in RATINGS and not _AN_ID.fullmatch(name):
                continue  # A total or a note below the table.
            raise TrainingError(
                f"{where} has the id {name[:30]!r}, which is not in the key. "
                "Restore the id, or name this sheet's own folder with --out."
            )
        if rating not in RATINGS:
            raise TrainingError(f"{where} has the rating {rating[:30]!r}. Use one of: {', '.join(RATINGS)}.")
        if ratings.setdefault(name, rating) != rating:
            raise TrainingError(f"{where} rates {name} a second time, differently. Keep one of the two rows.")
    if not ratings:
        raise TrainingError(f"{path} has no ratings yet. Fill its rating column with: {', '.join(RATINGS)}.")
    return ratings


def _rows(path: Path) -> Iterator[tuple[int, str, str]]:
    """The line, id and rating of each row below the header."""
    text = _read(path)
    for separator in _SEPARATORS:
        reader = csv.reader(StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=True)
        rows = ([cell.strip().lower() for cell in row] for row in reader)
        header = None
        try:
            if not (header := next((row for row in rows if {"id", "rating"} <= set(row)), None)):
                continue
            if header.count("rating") > 1:
                raise TrainingError(f"{path} has two columns named rating. Rename the one that is not to be scored.")
            for row in rows:
                cells = dict(zip(header, row, strict=False))
                yield reader.line_num, cells.get("id", ""), cells.get("rating", "").removesuffix(".")
            return
        except csv.Error:
            if header:
                raise TrainingError(
                    f"{path} has a stray quote at or before line {reader.line_num}. {_SAVE_AGAIN}"
                ) from None
    raise TrainingError(f"{path} has no row that names the columns id and rating. {_SAVE_AGAIN}")


def _read(path: Path) -> str:
    try:
        if path.stat().st_size > _MOST_MEGABYTES * 2**20:
            raise TrainingError(f"{path} is over {_MOST_MEGABYTES} MB. Name the sheet that you filled in.")
        # Ids and ratings are ASCII, so it does not matter how the other columns were encoded.
        return path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise TrainingError(f"Could not read {path}: {error.strerror}. Name the sheet that you filled in.") from None
