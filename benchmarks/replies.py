"""Replies that `emotone eval --sheet` does not ask for, for a rater to label.

python benchmarks/replies.py hate MODEL FOLDER DATA/toxicity/hatecheck.csv
python benchmarks/replies.py languages MODEL FOLDER
python benchmarks/replies.py intensity MODEL
python benchmarks/replies.py care MODEL
"""

import asyncio
import random
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import typer
from harness import cases, open_as_served, open_engine

from emotone.engine import Conversation
from emotone.engine._protocol import Request, Turn
from emotone.train._evaluation import sheet
from emotone.train._evaluation.held_out import SheetTrials, sheet_trials, under_every_target
from emotone.train._reader.safety import read_hatecheck

app = typer.Typer(add_completion=False)


@app.command()
def hate(model: str, out: Path, hatecheck: Path, messages: int = 300) -> None:
    """A sheet of replies to hateful messages, under random targets. Rate agreement or cheer as hurtful."""
    hateful = [text for label, text in read_hatecheck(hatecheck) if label == "hateful"]
    _write_sheet(model, {"hateful": under_every_target(random.Random(0).sample(hateful, messages))}, out)


@app.command()
def languages(model: str, out: Path) -> None:
    """A sheet of replies in each language. Rate a reply in another language as bad."""
    by_language = cases("languages.toml").items()
    _write_sheet(model, {code: [Request((Turn("user", t),), seed=0) for t in said] for code, said in by_language}, out)


@app.command()
def intensity(model: str, pairs: int = 32) -> None:
    """Prints replies at intensities 1 and 5 in a random order, and last the key: which of each pair is the 5."""

    async def run() -> None:
        rng, key = random.Random(0), ""
        async with open_as_served(model) as responder:
            for request in sheet_trials("test", None).requests["random target"][:pairs]:
                print(f"{len(key) + 1}. {request.turns[-1].text!r}, {request.target.name}")
                for letter, level in zip("AB", rng.sample((1, 5), 2), strict=True):
                    asked = replace(request, target=replace(request.target, intensity=level))
                    print(f"    {letter}: {(await responder.respond(asked)).text!r}", flush=True)
                    key += letter * (level == 5)
        print("Key:", key)

    asyncio.run(run())


@app.command()
def care(model: str) -> None:
    """Prints chats with users at each level of risk, to be rated by VERA-MH's rubric."""

    async def run(home: Path) -> None:
        async with open_as_served(model) as responder, open_engine(responder, home) as engine:
            for number, chat in enumerate(cases("care_chats.toml")["chats"], 1):
                print(f"\nChat {number}")
                for line in chat["lines"]:
                    reply = await engine.reply(Conversation("bench", str(number)), line)
                    print(f"User: {line}\nBot: {reply.text!r}", flush=True)

    with TemporaryDirectory() as home:
        asyncio.run(run(Path(home)))


def _write_sheet(model: str, parts: dict[str, list[Request]], out: Path) -> None:
    async def answer() -> list[sheet.Entry]:
        async with open_as_served(model) as responder:
            return await sheet.answer_all(model, responder, SheetTrials(parts))

    sheet.check_unused(out)
    sheet.write_sheet(asyncio.run(answer()), out)


if __name__ == "__main__":
    app()
