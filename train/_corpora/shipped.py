"""The model-written data that ships in the package."""

from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel

Row = TypeVar("Row", bound=BaseModel)

DATA = Path(__file__).parent.parent / "data"


def read_rows(kind: type[Row], folder: str, *names: str) -> list[Row]:
    """The lines of that folder's JSONL files, in order."""
    files = (DATA / folder / f"{name}.jsonl" for name in names)
    return [kind.model_validate_json(line) for path in files for line in path.read_bytes().splitlines()]


def names_in(folder: str) -> list[str]:
    return sorted(path.stem for path in (DATA / folder).glob("*.jsonl"))
