"""A shuffled sheet of several models' replies, for blind rating. Its key is a separate file."""

import csv
import hashlib
import random
import re
from collections.abc import Sequence
from functools import partial
from io import StringIO
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from emotone.engine._errors import TrainingError
from emotone.engine._protocol import Responder
from emotone.train._evaluation.display import printable
from emotone.train._evaluation.folder import check_writable, write_files
from emotone.train._evaluation.held_out import SheetTrials
from emotone.train._evaluation.subject import TrialAnswer, converse, each, serve

SHEET_FILE, KEY_FILE = "sheet.csv", "key.json"

# A spreadsheet that expects another separator starts a cell there too, whatever the quotes say.
_FORMULA = re.compile(r"""(^|[,;])(?=[\s"]*[=+\-@])""")


class Entry(BaseModel):
    model: str
    condition: str
    answer: TrialAnswer


class Key(BaseModel):
    format: Literal[1] = 1
    entries: dict[str, Entry]
    """By the id on the sheet."""


def check_unused(out: Path) -> None:
    check_writable(out)
    if any((out / name).exists() for name in (SHEET_FILE, KEY_FILE)):
        raise TrainingError(f"{out} already holds a sheet, which may have ratings. Name another folder with --out.")


async def answer_all(model: str, responder: Responder, trials: SheetTrials) -> list[Entry]:
    answer_to = partial(serve, responder)
    parts = {part: await each(part.capitalize(), answer_to, group) for part, group in trials.requests.items()}
    parts["long chat"] = await converse("Long chats", answer_to, trials.chats)
    return [Entry(model=model, condition=part, answer=answer) for part, group in parts.items() for answer in group]


def write_sheet(entries: Sequence[Entry], out: Path) -> None:
    # The mark tells one sheet's ids from another's. Its letter keeps a spreadsheet from reading a number or a date.
    mark = hashlib.sha256("".join(entry.model_dump_json() for entry in entries).encode()).hexdigest()[:4]
    shuffled = random.Random(mark).sample(entries, len(entries))
    key = Key(entries={f"r{mark}-{number}": entry for number, entry in enumerate(shuffled, 1)})
    sheet = StringIO()
    writer = csv.writer(sheet)
    writer.writerow(["id", "earlier", "message", "emotion", "reply", "rating"])
    for name, entry in key.entries.items():
        *earlier, message = entry.answer.context
        emotion = entry.answer.target and (entry.answer.emotion or entry.answer.target)
        cells = (" || ".join(earlier), message, emotion or "", entry.answer.text)
        writer.writerow([name, *(_FORMULA.sub(r"\1'", printable(cell)) for cell in cells), ""])
    write_files(out, {KEY_FILE: key.model_dump_json(indent=1), SHEET_FILE: sheet.getvalue().encode("utf-8-sig")})
