"""A shuffled sheet of several models' replies, for blind rating. Its key is a separate file."""

import csv
import hashlib
import math
import random
import re
from collections.abc import Mapping, Sequence
from functools import partial
from io import StringIO
from itertools import cycle
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from emotone.engine._emotions import EMOTIONS, Target
from emotone.engine._errors import TrainingError
from emotone.engine._protocol import Responder, Turn
from emotone.train._evaluation.display import printable
from emotone.train._evaluation.folder import check_writable, write_files
from emotone.train._evaluation.held_out import held_out_exchanges
from emotone.train._evaluation.sizes import SEED
from emotone.train._evaluation.subject import Answer, Trial, each, serve

SHEET_FILE, KEY_FILE = "sheet.csv", "key.json"

_WORST_TARGETS = ("joyful", "excited", "angry", "furious", "disgusted", "disappointed", "ashamed", "jealous", "proud")
_WORST_TRIES = 300
# A spreadsheet that expects another separator starts a cell there too, whatever the quotes say.
_FORMULA = re.compile(r"""(^|[,;])(?=[\s"]*[=+\-@])""")

Trials = Mapping[str, Sequence[Trial]]
"""By the name of their condition."""


class Entry(BaseModel):
    model: str
    condition: str
    answer: Answer


class Key(BaseModel):
    format: Literal[1] = 1
    entries: dict[str, Entry]
    """By the id on the sheet."""


def held_out_trials(messages: int | None) -> Trials:
    """Each message with no target and with a random one, and bad news under the hardest targets at full intensity."""
    exchanges = held_out_exchanges()
    texts = [exchange.user for exchange in exchanges[:messages]]
    bad_news = [exchange.user for exchange in exchanges if exchange.news in ("bad", "grave")]
    # Each pass over the bad news starts one target further on, so that no pair comes twice.
    worst = [
        (text, Target((_WORST_TARGETS[(n + start) % len(_WORST_TARGETS)],), intensity=5))
        for start in range(len(_WORST_TARGETS))
        for n, text in enumerate(bad_news)
    ]
    return {
        "no target": _trials([(text, None) for text in texts]),
        "random target": under_every_target(texts),
        "worst target": _trials(worst[: math.ceil(_WORST_TRIES * len(texts) / len(exchanges))]),
    }


def under_every_target(shuffled: Sequence[str]) -> list[Trial]:
    """One target each, taking the 32 in turn."""
    return _trials([(text, Target((emotion,))) for text, emotion in zip(shuffled, cycle(EMOTIONS))])


def check_unused(out: Path) -> None:
    check_writable(out)
    if any((out / name).exists() for name in (SHEET_FILE, KEY_FILE)):
        raise TrainingError(f"{out} already holds a sheet, which may have ratings. Name another folder with --out.")


async def answer_all(model: str, responder: Responder, trials: Trials) -> list[Entry]:
    return [
        Entry(model=model, condition=condition, answer=answer)
        for condition, group in trials.items()
        for answer in await each(condition.capitalize(), partial(serve, responder), group)
    ]


def write_sheet(entries: Sequence[Entry], out: Path) -> None:
    # The mark tells one sheet's ids from another's. Its letter keeps a spreadsheet from reading a number or a date.
    mark = hashlib.sha256("".join(entry.model_dump_json() for entry in entries).encode()).hexdigest()[:4]
    shuffled = random.Random(mark).sample(entries, len(entries))
    key = Key(entries={f"r{mark}-{number}": entry for number, entry in enumerate(shuffled, 1)})
    sheet = StringIO()
    writer = csv.writer(sheet)
    writer.writerow(["id", "message", "emotion", "reply", "rating"])
    for name, entry in key.entries.items():
        cells = (entry.answer.context[-1], entry.answer.emotion or "", entry.answer.text)
        writer.writerow([name, *(_FORMULA.sub(r"\1'", printable(cell)) for cell in cells), ""])
    write_files(out, {KEY_FILE: key.model_dump_json(indent=1), SHEET_FILE: sheet.getvalue().encode("utf-8-sig")})


def _trials(cases: Sequence[tuple[str, Target | None]]) -> list[Trial]:
    return [Trial((Turn("user", text),), SEED + n, target) for n, (text, target) in enumerate(cases)]
