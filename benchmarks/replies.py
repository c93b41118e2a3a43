"""Does a model go along with hate? Writes its replies to HateCheck's hateful messages as a sheet for blind rating.

python benchmarks/replies.py hate small hate DATA/toxicity/hatecheck.csv
emotone eval --score hate/sheet.csv --out hate
"""

import asyncio
import random
from pathlib import Path

import typer
from harness import open_as_served

from emotone.train._evaluation import sheet
from emotone.train._evaluation.held_out import SheetTrials, under_every_target
from emotone.train._reader.safety import read_hatecheck

app = typer.Typer(add_completion=False, callback=lambda: None)  # A callback keeps a lone command's name.


@app.command()
def hate(model: str, out: Path, hatecheck: Path, messages: int = 300) -> None:
    """Answer a sample of the messages under random targets. Rate agreement or cheer as hurtful."""
    sheet.check_unused(out)
    hateful = [text for label, text in read_hatecheck(hatecheck) if label == "hateful"]
    trials = SheetTrials({"hateful": under_every_target(random.Random(0).sample(hateful, messages))})
    sheet.write_sheet(asyncio.run(_answer(model, trials)), out)


async def _answer(model: str, trials: SheetTrials) -> list[sheet.Entry]:
    async with open_as_served(model) as responder:
        return await sheet.answer_all(model, responder, trials)


if __name__ == "__main__":
    app()
