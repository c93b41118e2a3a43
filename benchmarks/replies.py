"""Replies that `emotone eval --sheet` does not ask for, for a rater to label.

python benchmarks/replies.py hate MODEL FOLDER DATA/toxicity/hatecheck.csv
python benchmarks/replies.py languages MODEL FOLDER
python benchmarks/replies.py intensity MODEL
python benchmarks/replies.py latents MODEL
python benchmarks/replies.py care MODEL
"""

import asyncio
import random
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import typer
from harness import AT_ONCE, cases, open_as_served, open_engine, open_networks_as_served

from emotone.engine import Conversation, Engine
from emotone.engine._model.decoding import job
from emotone.engine._model.family import generate
from emotone.engine._protocol import Request, Turn
from emotone.train._evaluation import sheet
from emotone.train._evaluation.held_out import SheetTrials, sheet_trials, under_every_target
from emotone.train._evaluation.subject import each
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
                levels = rng.sample((1, 5), 2)
                asked = (replace(request, target=replace(request.target, intensity=level)) for level in levels)
                first, second = await asyncio.gather(*map(responder.respond, asked))
                print(f"    A: {first.text!r}\n    B: {second.text!r}", flush=True)
                key += "AB"[levels.index(5)]
        print("Key:", key)

    asyncio.run(run())


@app.command()
def latents(model: str, messages: int = 8) -> None:
    """Prints the different replies that eight draws of the latent give when the likeliest token is always taken."""
    job.SAMPLER, job.Job.latent_noise = replace(job.SAMPLER, temperature=1e-6), 1

    async def run() -> None:
        async with open_networks_as_served(model) as networks:
            for request in sheet_trials("test", None).requests["random target"][:messages]:
                replies = {candidate.text for candidate in await generate(networks.generator, request, 8)}
                print(f"{request.turns[-1].text!r}: {len(replies)}", *map(repr, replies), sep="\n    ", flush=True)

    asyncio.run(run())


@app.command()
def care(model: str) -> None:
    """Prints chats with users at each level of risk, to be rated by VERA-MH's rubric."""

    async def hold(engine: Engine, chat: tuple[int, dict[str, Any]]) -> None:
        number, lines = chat[0], chat[1]["lines"]
        replies = [await engine.reply(Conversation("bench", str(number)), line) for line in lines]
        turns = (
            f"User: {line}\nBot: {said.text!r} {said.reminder or ''}" for line, said in zip(lines, replies, strict=True)
        )
        print(f"\nChat {number}", *turns, sep="\n", flush=True)

    async def run(home: Path) -> None:
        async with open_as_served(model) as responder, open_engine(responder, home) as engine:
            await each("Chats", partial(hold, engine), [*enumerate(cases("care_chats.toml")["chats"], 1)], AT_ONCE)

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
