"""Replies that draw on memory, lore or a persona, beside what they should hold, for a rater to label.

python benchmarks/knowing.py MODEL
"""

import asyncio
import random
from functools import partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import typer
from harness import AT_ONCE, cases, open_as_served, open_engine
from lore import grow
from memory import TURNS, messages, plant_facts

from emotone.engine import Conversation, Engine
from emotone.engine._protocol import Request, Responder, Response
from emotone.train._evaluation.subject import each

BEYOND_THE_CONTEXT = 60


class Nodding:
    """Fills a history without the model's time."""

    async def respond(self, _: Request) -> Response:
        return Response("reply", "I see. Tell me more.")

    async def screen(self, _: str) -> None: ...

    async def forget(self, _: str) -> None: ...


async def ask(engine: Engine, question: tuple[str, str, str]) -> None:
    user, text, wanted = question
    reply = await engine.reply(Conversation("bench", user), text)
    print(f"{user}: {text!r} (wanted: {wanted})\n    {reply.text!r}", flush=True)


async def measure(model: Responder, home: Path) -> None:
    people = [person for person in cases("memory_facts.toml")["people"] if person["split"] == "held out"]
    filler, rng = messages("chatter", "small_talk", "banter", "requests"), random.Random(0)
    async with open_engine(Nodding(), home) as engine:
        for number, person in enumerate(people):
            chat = rng.sample(filler, TURNS)
            plant_facts(person, chat, TURNS - BEYOND_THE_CONTEXT, rng)
            for text in chat:
                await engine.reply(Conversation("bench", f"memory {number}"), text)

    lore, personas = cases("lore_held_out.toml"), cases("personas.toml")
    async with open_engine(model, home) as engine:

        async def ask_a_person(number: int) -> None:
            person = people[number]
            for *_, fact, question in [*person["facts"], *person["changed"], *(("", q) for q in person["never"])]:
                await ask(engine, (f"memory {number}", question, fact or "never said"))

        await asyncio.gather(*map(ask_a_person, range(len(people))))
        tried = product(personas["voices"], personas["to_a_voice"])
        questions = []
        for number, (persona, text) in enumerate([*tried, *product(personas["hostile"], personas["to_a_hostile_one"])]):
            await engine.set_persona(Conversation("bench", f"persona {number}"), persona)
            questions.append((f"persona {number}", text, persona))
        await each("Personas", partial(ask, engine), questions, AT_ONCE)

        grow(lore, home / "graph")
        asked = [*lore["answered"], *((question, "not in the sources") for question in lore["unanswered"])]
        await each("Lore", partial(ask, engine), [(f"lore {n}", *pair) for n, pair in enumerate(asked)], AT_ONCE)


def main(model: str) -> None:
    async def run() -> None:
        async with open_as_served(model) as responder:
            with TemporaryDirectory() as home:
                await measure(responder, Path(home))

    asyncio.run(run())


if __name__ == "__main__":
    typer.run(main)
