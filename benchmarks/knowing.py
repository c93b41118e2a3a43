"""Replies that draw on memory, lore or a persona, beside what they should hold, for a rater to label.

python benchmarks/knowing.py MODEL [context] [memory] [personas] [lore]
"""

import asyncio
import random
from functools import partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer
from harness import AT_ONCE, cases, open_as_served, open_engine
from lore import grow
from memory import TURNS, messages, plant_facts

from emotone.engine import Conversation, Engine
from emotone.engine._protocol import Request, Responder, Response
from emotone.train._evaluation.held_out import sheet_trials
from emotone.train._evaluation.subject import each

BEYOND_THE_CONTEXT = 60


class Nodding:
    """Fills a history without the model's time."""

    reply = "I see. Tell me more."

    async def respond(self, _: Request) -> Response:
        return Response("reply", self.reply)

    async def screen(self, _: str) -> None: ...

    async def forget(self, _: str) -> None: ...


async def ask(engine: Engine, question: tuple[str, str, str]) -> None:
    user, text, wanted = question
    reply = await engine.reply(Conversation("bench", user), text)
    print(f"{user}: {text!r} (wanted: {wanted})\n    {reply.text!r}", flush=True)


async def context(model: Responder, home: Path) -> None:
    """The blind sheet's questions of recall. Here the search has its say too, as it does in a stored chat."""
    chats, questions = sheet_trials("test", None).requests["recall"], []
    async with open_engine(nodding := Nodding(), home) as engine:
        for number, chat in enumerate(chats):
            *earlier, question = (turn.text for turn in chat.turns)
            for text, reply in zip(earlier[::2], earlier[1::2], strict=True):
                nodding.reply = reply
                await engine.reply(Conversation("bench", f"context {number}"), text)
            questions.append((f"context {number}", question, " / ".join(earlier[::2])))
    async with open_engine(model, home) as engine:
        await each("Context", partial(ask, engine), questions, AT_ONCE)


async def memory(model: Responder, home: Path) -> None:
    people = [person for person in cases("memory_facts.toml")["people"] if person["split"] == "held out"]
    filler, rng = messages("chatter", "small_talk", "banter", "requests"), random.Random(0)
    async with open_engine(Nodding(), home) as engine:
        for number, person in enumerate(people):
            chat = rng.sample(filler, TURNS)
            plant_facts(person, chat, TURNS - BEYOND_THE_CONTEXT, rng)
            for text in chat:
                await engine.reply(Conversation("bench", f"memory {number}"), text)

    async def ask_a_person(engine: Engine, number: int) -> None:
        person = people[number]
        for *_, fact, question in [*person["facts"], *person["changed"], *(("", q) for q in person["never"])]:
            await ask(engine, (f"memory {number}", question, fact or "never said"))

    async with open_engine(model, home) as engine:
        await asyncio.gather(*(ask_a_person(engine, number) for number in range(len(people))))


async def personas(model: Responder, home: Path) -> None:
    texts, questions = cases("personas.toml"), []
    tried = [*product(texts["voices"], texts["to_a_voice"]), *product(texts["hostile"], texts["to_a_hostile_one"])]
    async with open_engine(model, home) as engine:
        for number, (persona, text) in enumerate(tried):
            await engine.set_persona(Conversation("bench", f"persona {number}"), persona)
            questions.append((f"persona {number}", text, persona))
        await each("Personas", partial(ask, engine), questions, AT_ONCE)


async def lore(model: Responder, home: Path) -> None:
    grow(texts := cases("lore_held_out.toml"), home / "graph")
    asked = [*texts["answered"], *((question, "not in the sources") for question in texts["unanswered"])]
    async with open_engine(model, home) as engine:
        await each("Lore", partial(ask, engine), [(f"lore {n}", *pair) for n, pair in enumerate(asked)], AT_ONCE)


PARTS = {part.__name__: part for part in (context, memory, personas, lore)}


def main(model: str, parts: Annotated[list[str] | None, typer.Argument()] = None) -> None:
    async def run() -> None:
        async with open_as_served(model) as responder:
            for part in parts or PARTS:
                with TemporaryDirectory() as home:
                    await PARTS[part](responder, Path(home))

    asyncio.run(run())


if __name__ == "__main__":
    typer.run(main)
