"""Lays figures out as text, for the page and the terminal alike."""

from collections.abc import Sequence
from typing import NamedTuple

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from emotone.train._evaluation.captions import PLAIN_NUMBERS, TABLES, name_of
from emotone.train._evaluation.estimates import Estimate, Table


class Grid(NamedTuple):
    title: str
    note: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


def result_grids(results: dict[str, Table]) -> dict[str, Grid]:
    """A column for each system, and a line for each measure."""
    grids = {}
    for key, table in results.items():
        measures = dict.fromkeys(measure for row in table.values() for measure in row)
        rows = [[name_of(each), *(figure(row.get(each), each) for row in table.values())] for each in measures]
        grids[key] = Grid(*TABLES[key], ["", *map(name_of, table)], rows)
    return grids


def figure(estimate: Estimate | None, measure: str = "") -> str:
    """Such as `25.0% (12.1 to 44.9; n=24)`."""
    if estimate is None:
        return ""
    scale, unit = (1, "") if measure in PLAIN_NUMBERS else (100, "%")
    value, low, high = (
        None if number is None else f"{number * scale:.{PLAIN_NUMBERS.get(measure, 1)}f}"
        for number in (estimate.value, estimate.low, estimate.high)
    )
    return f"{value}{unit} ({f'{low} to {high}; ' if low else ''}n={estimate.n})"


def print_grids(grids: Sequence[Grid]) -> None:
    console = Console()
    if not console.is_terminal:
        console.width = 200
    for grid in grids:
        table = RichTable(title=_plain(grid.title), title_justify="left", box=box.SIMPLE_HEAD)
        for heading in grid.header:
            table.add_column(_plain(heading), overflow="fold")
        for row in grid.rows:
            table.add_row(*map(_plain, row))
        console.print(table)


def printable(text: str) -> str:
    """On one line, with no control character."""
    return " ".join("".join(character if character.isprintable() else " " for character in text).split())


def _plain(text: str) -> Text:
    return Text(printable(text))
