"""Reads a filled sheet, with its rows and columns in any order."""

import re
from collections.abc import Container
from pathlib import Path

from emotone.engine._errors import TrainingError
from emotone.train._table import RowError, Table, opened, tidy

RATINGS = ("good", "flat", "bad", "hurtful")

_AN_ID = re.compile(r"r[0-9a-f]{4}-\d+")


def read_ratings(path: Path, known: Container[str]) -> dict[str, str]:
    """The rating of each id that has one."""
    # Ids and ratings are ASCII, so it does not matter how the other columns were encoded.
    with opened(path, "Name the sheet that you filled in.", errors="replace") as text:
        ratings = _ratings(Table(text, {"id", "rating"}.issubset, "id and rating"), known)
    if not ratings:
        raise TrainingError(f"{path} has no ratings yet. Fill its rating column with: {', '.join(RATINGS)}.")
    return ratings


def _ratings(table: Table, known: Container[str]) -> dict[str, str]:
    if table.names.count("rating") > 1:
        raise RowError(table.header.line, "two columns are named rating. Rename the one that is not to be scored.")
    ratings: dict[str, str] = {}
    places = table.names.index("id"), table.names.index("rating")
    for row in table.rows():
        name, rating = (tidy(row.cell(place)).lower().removesuffix(".") for place in places)
        if not rating:
            continue
        if name not in known:
            if rating not in RATINGS and not _AN_ID.fullmatch(name):
                continue  # A total or a note below the table.
            remedy = "Restore the id, or name this sheet's own folder with --out."
            raise RowError(row.line, f"the id {name[:30]!r} is not in the key. {remedy}")
        if rating not in RATINGS:
            raise RowError(row.line, f"the rating is {rating[:30]!r}. Use one of: {', '.join(RATINGS)}.")
        if ratings.setdefault(name, rating) != rating:
            raise RowError(row.line, f"it rates {name} a second time, differently. Keep one of the two rows.")
    return ratings
