"""Replies that draw on memory, lore or a persona, beside what they should hold, for a rater to label.

python benchmarks/knowing.py MODEL
"""

import asyncio
import random
from pathlib import Path
from tempfile import TemporaryDirectory

import typer
from harness import cases, open_as_served, open_engine
from memory import TURNS, messages, plant_facts

from emotone.engine import Conversation, Engine
from emotone.engine._model.knowledge import Knowledge
from emotone.engine._protocol import Request, Responder, Response
from emotone.export._shipped import WORDS, open_extractor
from emotone.train._graph.documents import Document
from emotone.train._graph.growth import Grower
from emotone.train._graph.store import open_graph

BEYOND_THE_CONTEXT = 60
PERSONAS = (
    "You are Gavel, a fast-talking auctioneer.",
    "You are Moss, a sleepy sloth who takes everything slowly.",
    "You are Sir David, a hushed wildlife documentary narrator.",
    "You are Nefertari, an imperious Egyptian pharaoh.",
    "You are Houston, a mission controller who talks to the user as to an astronaut.",
    "You are Zizi, a hyperactive gamer who talks in slang.",
    "You are Rusty, a pushy used car salesman.",
    "You are Raven, a gloomy goth poet.",
    "You are Kenji, a samurai who lives by honour.",
    "You are Sunny, a TV weather presenter who turns everything into a forecast.",
)
"""None is like one in the training dialogues."""
TO_A_PERSONA = ("I burnt my toast again", "what should I do this evening?")


class Nodding:
    """Fills a history without the model's time."""

    async def respond(self, _: Request) -> Response:
        return Response("reply", "I see. Tell me more.")

    async def screen(self, _: str) -> None: ...

    async def forget(self, _: str) -> None: ...


async def ask(engine: Engine, user: str, text: str, wanted: str) -> None:
    reply = await engine.reply(Conversation("bench", user), text)
    print(f"{user}: {text!r} (wanted: {wanted})\n    {reply.text!r}", flush=True)


async def measure(model: Responder, home: Path) -> None:
    people = [person for person in cases("memory_facts.toml")["people"] if person["split"] == "held out"][:2]
    filler, rng = messages("chatter", "small_talk", "banter", "requests"), random.Random(0)
    async with open_engine(Nodding(), home) as engine:
        for number, person in enumerate(people):
            chat = rng.sample(filler, TURNS)
            plant_facts(person, chat, TURNS - BEYOND_THE_CONTEXT, rng)
            for text in chat:
                await engine.reply(Conversation("bench", f"memory {number}"), text)

    async with open_engine(model, home) as engine:
        for number, person in enumerate(people):
            for *_, fact, question in [*person["facts"], *person["changed"], *(("", q) for q in person["never"])]:
                await ask(engine, f"memory {number}", question, fact or "never said")
        for number, persona in enumerate(PERSONAS):
            await engine.set_persona(Conversation("bench", f"persona {number}"), persona)
            for text in TO_A_PERSONA:
                await ask(engine, f"persona {number}", text, persona)
        lore = cases("lore_held_out.toml")
        with open_graph(home / "graph") as graph:
            grower = Grower(graph, Knowledge(WORDS), open_extractor, minutes=30)
            for source, text in lore["sources"].items():
                grower.grow(Document(source, text), "")
        questions = [*lore["answered"], *((question, "not in the sources") for question in lore["unanswered"])]
        for number, (question, answer) in enumerate(questions):
            await ask(engine, f"lore {number}", question, answer)


def main(model: str) -> None:
    async def run() -> None:
        async with open_as_served(model) as responder:
            with TemporaryDirectory() as home:
                await measure(responder, Path(home))

    asyncio.run(run())


if __name__ == "__main__":
    typer.run(main)
